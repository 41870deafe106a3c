// What a sync program leaves in place of a file that it has not brought to this disk, such as iCloud's `.NAME.icloud`.
// Each program has a form of its own, so any other name that holds a snapshot's or a layer's counts as one.
import { basename } from "node:path";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { UNFINISHED } from "../system/durable.js";
import { PARTIAL } from "./layout.js";

const STORED_NAME = /(\d{4,}-[0-9a-f]{8}|[0-9a-f]{32})(\.[0-9a-f]{16})?\.tar\.zst\.age/;

/** For each file that a folder with these names lacks, the name that stands in for it. */
export function placeholdersAmong(names: string[]): Map<string, string> {
  const present = new Set(names);
  const placeholders = new Map<string, string>();
  for (const name of names) {
    const meant = STORED_NAME.exec(name)?.[0];
    // macOS keeps a file's attributes in ._NAME on disks that cannot hold them.
    const isOther = name.endsWith(PARTIAL) || name === meant + UNFINISHED || name.startsWith("._");
    if (meant !== undefined && !present.has(meant) && !isOther) placeholders.set(meant, name);
  }
  return placeholders;
}

export function notSynced(placeholder: string): WsArchiveError {
  const message = `the snapshot is not on this disk, which has only ${quote(basename(placeholder))} in its place`;
  const hint = "have the sync program download it, then run this again; if it is gone for good, delete that file";
  return new WsArchiveError("REMOTE_COLD", message, hint, { paths: [placeholder] });
}
