// Releases before 0.3.0 kept what a record now holds in several files: record.json, SNAPSHOT.deleting and
// SNAPSHOT.copies in the workspace's folder, and claims/ID outside it. They are read until the record is first written,
// and go only once that is on disk.
import { join } from "node:path";
import { isSnapshotId } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { isText, listOf, shape } from "../system/shape.js";
import { claimsFolder, EXTENSION, encodeId, OFFLOADED, readJson, storeNamesIn, workspaceFolder } from "./layout.js";

const OLD_NAME = /^(record\.json|hashes\.bin|\d+-[0-9a-f]{8}\.(deleting|copies))$/;
const isNote = shape<object>({ paths: listOf(isText), repositories: listOf(isText) });

/** The record that those files make, then what they make without a damaged one of them. None has been validated. */
export function* oldRecords(store: string, id: string): Generator<unknown> {
  const folder = workspaceFolder(store, id);
  const names = storeNamesIn(folder);
  const withEnding = (end: string): string[] => names.filter((name) => OLD_NAME.test(name) && name.endsWith(end));
  const deleting = withEnding(".deleting").map((name) => {
    const note = readJson(join(folder, name), isNote);
    return { paths: [], repositories: [], ...note, snapshotId: name.slice(0, name.indexOf(".")) };
  });
  const lines = withEnding(".copies").flatMap(
    (name) => fs.ifPresent(() => fs.readFile(join(folder, name)).toString().split("\n")) ?? [],
  );
  const notes = { deleting, copies: [...new Set(lines.filter((line) => line.endsWith(EXTENSION)))] };
  yield { ...readJson(join(folder, "record.json"), shape<object>({})), ...notes };
  // A claim may be stale, so it speaks only for the snapshots that are not there to rebuild a record from.
  const claimed = readJson(claimFile(store, id), listOf(shape<{ id: string }>({ id: isSnapshotId }))) ?? [];
  const away = claimed.filter((line) => ![EXTENSION, OFFLOADED].some((end) => names.includes(line.id + end)));
  for (const snapshots of [away, []]) yield { id, checkouts: [], snapshots, ...notes };
}

export function oldFilesOf(store: string, id: string): string[] {
  const folder = workspaceFolder(store, id);
  const own = storeNamesIn(folder).filter((name) => OLD_NAME.test(name));
  return [...own.map((name) => join(folder, name)), ...[claimFile(store, id)].filter(fs.exists)];
}

function claimFile(store: string, id: string): string {
  return join(claimsFolder(store), encodeId(id));
}
