// What ws-unarchive --partial prints.

import type { SalvageResult } from "../../index.js";
import { formatBytes, formatCount, plural, quote } from "../../report/text.js";
import { addTo } from "../../system/lists.js";
import { type Styled, say } from "../output.js";

const MOST_NAMES = 100;

export function printSalvage({ paths, by, files, bytes, lost, unverified, checkouts }: SalvageResult): void {
  printNames(["red", "lost        "], lost);
  printNames(["yellow", "unverified  "], unverified);
  const counts = `${formatCount(lost.length)} lost, ${formatCount(unverified.length)} unverified`;
  say(
    ["yellow", "Salvaged "],
    `${plural(files, "file")} (${formatBytes(bytes)}) to ${paths.map(quote).join(", ")}: ${counts}`,
  );
  if (by === "tar-headers")
    say("The snapshot's entry list could not be relied on, so more may be lost than is named here.");
  const branch = checkouts[0]?.branch;
  if (checkouts.length > 0) say(`Git state is back too${branch === undefined ? "" : `, on branch ${quote(branch)}`}.`);
  say("This does not count as a full restore: the snapshot stays archived.");
}

/** Of a long list, the fullest top folders are summed up until the rest fits. */
export function printNames(label: Styled, names: string[]): void {
  const groups = new Map<string, string[]>();
  for (const name of names) {
    const top = /^\/?[^/]*\/?/.exec(name)?.[0] as string;
    addTo(groups, top, name);
  }
  let lines = names.length;
  const summed = new Set<string>();
  for (const [top, { length }] of [...groups].sort(([, a], [, b]) => b.length - a.length)) {
    if (lines <= MOST_NAMES || length < 10) break;
    summed.add(top);
    lines -= length - 1;
  }
  for (const [top, group] of groups) {
    if (summed.has(top)) say(label, `${plural(group.length, "file")} in ${quote(top)} (--json names them)`);
    else for (const name of group) say(label, quote(name));
  }
}
