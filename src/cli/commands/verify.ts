// ws-archive verify [WORKSPACE]

import type { Command } from "commander";
import type { VerifiedSnapshot, VerifyResult } from "../../index.js";
import { formatBytes, plural, quote, quoteSome } from "../../report/text.js";
import { calls } from "../calls.js";
import { EXIT_CODES, say, warn } from "../output.js";
import { describeFiles } from "../remote.js";
import { withExamples } from "../session.js";

export function addVerify(program: Command): void {
  const verify = program
    .command("verify")
    .description("read every snapshot and layer, and check that each repository still has the base")
    .argument("[workspace]", "an id, a path or a snapshot file (default: the whole store)")
    .option("--snapshot <id>", "only this snapshot: its id, its number, or -1 for the newest")
    .action(calls("verify", print, reportDamage));
  withExamples(verify, [
    ["ws-archive verify", "the whole store"],
    ["ws-archive verify login-fix-3f9a1c", "one workspace, and the layers that it needs"],
  ]);
}

function reportDamage(result: VerifyResult): number {
  if (result.status === "intact") return 0;
  const bad = result.snapshots.filter(({ problem }) => problem);
  const codes = [...result.snapshots, ...result.layers].map(({ problem }) => problem?.code);
  const names = quoteSome([...new Set(bad.map(({ workspaceId, file }) => workspaceId ?? file))]) || "a shared layer";
  const [kind, hint] = adviceFor(codes, bad.length > 0);
  warn(["red", "error: "], `${result.status === "damaged" ? "there is damage in" : "could not verify"} ${names}`);
  warn(["cyan", "hint: "], hint);
  return EXIT_CODES[kind];
}

function adviceFor(codes: (string | undefined)[], hitsSnapshots: boolean): [keyof typeof EXIT_CODES, string] {
  if (codes.includes("DAMAGED")) {
    const salvage = "put back a copy of the file, or save what is intact with ws-unarchive WORKSPACE --partial";
    const unneeded = "what was checked restores all the same; ws-archive prune deletes a layer that nothing needs";
    return ["damaged", hitsSnapshots ? salvage : unneeded];
  }
  if (codes.includes("NEWER_FORMAT")) return ["damaged", "upgrade ws-archive"];
  if (codes.includes("KEY_MISMATCH")) return ["key", "add the key that it was made with: ws-archive key import FILE"];
  return ["failed", "check that the store's files can be read"];
}

function print({ status, snapshots, layers, bytes }: VerifyResult): void {
  for (const snapshot of snapshots) printSnapshot(snapshot);
  for (const { id, problem } of layers)
    if (problem) say(["red", label(problem.code)], `shared layer ${id}: ${problem.message}`);
  const what = describeFiles(snapshots.length, layers.length);
  const bad = [...snapshots, ...layers].filter(({ problem }) => problem).length;
  say(
    `Read ${what} (${formatBytes(bytes)}): `,
    status === "intact" ? ["green", "all intact"] : ["red", `${bad} not intact`],
  );
}

function printSnapshot(snapshot: VerifiedSnapshot): void {
  const { workspaceId, snapshotId, file, problem, lostFiles, lostPaths, bases } = snapshot;
  const name = workspaceId === undefined ? quote(file) : `${quote(workspaceId)} ${snapshotId}`;
  const hasBases = bases.some(({ base }) => base) && bases.every(({ status }) => status === "present");
  if (problem) say(["red", label(problem.code)], `${name}: ${problem.message}`);
  else say(["green", label()], name, hasBases ? "; its repository has the base" : "");
  if (lostFiles > 0) {
    const shown = lostPaths.slice(0, 3).map(quote).join(", ");
    say(`  ${plural(lostFiles, "file does", "files do")} not read back: ${shown}${lostFiles > 3 ? ", ..." : ""}`);
  }
  for (const { repository, base, status } of bases) {
    if (status === "present") continue;
    const state = status === "base-missing" ? "lacks the base" : "is gone";
    const needed = base === undefined ? "any repository" : `a clone that has the base ${base.slice(0, 12)}`;
    say(
      ["yellow", `  the repository ${quote(repository)} ${state}`],
      `; restore with --repo and ${needed}, or with --files-only`,
    );
  }
}

function label(code?: string): string {
  return (code === undefined ? "intact" : code === "DAMAGED" ? "damaged" : "unverified").padEnd(12);
}
