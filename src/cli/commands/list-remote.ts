// What ws-archive list --remote prints.
import type { ListedRemoteSnapshot, ListRemoteResult } from "../../index.js";
import { formatBytes, plural, quote } from "../../report/text.js";
import { say, sayTable } from "../output.js";
import { formatAge, headline } from "../units.js";

const COLUMNS = ["BRANCH", "AGE", "SIZE", "IN STORE"];
const NUMBERS = ["AGE", "SIZE"];

export function printRemote({ remote, workspaces }: ListRemoteResult): void {
  const rows = workspaces.map(({ id, path, snapshots }) => {
    const newest = snapshots.at(-1) as ListedRemoteSnapshot;
    return [id, newest.id, ...cells(newest), path ?? "?", headline(newest.message)];
  });
  if (rows.length > 0) sayTable(["WORKSPACE", "NEWEST", ...COLUMNS, "PATH", "MESSAGE"], rows, NUMBERS);
  const count = workspaces.reduce((sum, { snapshots }) => sum + snapshots.length, 0);
  say(`${plural(workspaces.length, "workspace")}, ${plural(count, "snapshot")} in ${quote(remote)}`);
}

export function printRemoteHistory({ remote, workspaces }: ListRemoteResult): void {
  for (const { id, path, snapshots } of workspaces) {
    say(["bold", quote(id)], ` in ${quote(remote)}`, path ? `, from ${quote(path)}` : "");
    const rows = snapshots
      .toReversed()
      .map((snapshot) => [snapshot.id, ...cells(snapshot), headline(snapshot.message)]);
    sayTable(["SNAPSHOT", ...COLUMNS, "MESSAGE"], rows, NUMBERS);
  }
}

function cells({ branch, createdAt, ownBytes, local }: ListedRemoteSnapshot): string[] {
  return [branch ?? "-", formatAge(createdAt), formatBytes(ownBytes), local ? "yes" : "no"];
}
