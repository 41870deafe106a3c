// How entries travel between threads: as one flat array. Cloning them as objects costs five times as much, and
// gives objects that take more memory.
import type { Wire } from "../system/threads/job.js";
import type { Entry, EntryType, GitClass } from "./entry.js";

const TYPES: EntryType[] = ["file", "folder", "symlink", "fifo", "socket", "deleted"];
const CLASSES: (GitClass | undefined)[] = [undefined, "clean", "changed", "untracked", "ignored"];
const FIELDS = 14;

/** Flattens each list under a key `entries`: at the top of a message, in its `span`, or in its `listings`. */
export const entryWire: Wire = {
  send: (message) => convert(message, flatten),
  receive: (message) => convert(message, rebuild),
};

function convert(message: unknown, change: (list: never[]) => unknown[]): unknown {
  if (typeof message !== "object" || message === null) return message;
  const { entries, span, listings } = message as Record<string, unknown>;
  if (Array.isArray(listings)) return { ...message, listings: listings.map((listing) => convert(listing, change)) };
  if (span) return { ...message, span: convert(span, change) };
  const isList = Array.isArray(entries) && !Array.isArray(message);
  return isList ? { ...message, entries: change(entries as never[]) } : message;
}

function flatten(entries: Entry[]): unknown[] {
  const flat: unknown[] = [];
  for (const entry of entries) {
    const isRare =
      entry.target ??
      entry.link ??
      entry.sparse ??
      entry.xattrs ??
      entry.dropped ??
      entry.staged ??
      entry.index ??
      entry.head;
    flat.push(entry.path, TYPES.indexOf(entry.type), entry.mode, entry.uid, entry.gid, entry.mtime, entry.ctime);
    flat.push(entry.ino, entry.size, entry.sha256, entry.offset, entry.layer, CLASSES.indexOf(entry.git));
    flat.push(isRare === undefined ? undefined : entry);
  }
  return flat;
}

function rebuild(flat: never[]): Entry[] {
  const entries: Entry[] = [];
  for (let at = 0; at < flat.length; at += FIELDS) {
    const entry: Entry = {
      path: flat[at] as never,
      type: TYPES[flat[at + 1] as never] as EntryType,
      mode: flat[at + 2] as never,
      uid: flat[at + 3] as never,
      gid: flat[at + 4] as never,
      mtime: flat[at + 5] as never,
      ctime: flat[at + 6] as never,
      ino: flat[at + 7] as never,
      size: flat[at + 8] as never,
      sha256: flat[at + 9],
      offset: flat[at + 10],
      layer: flat[at + 11],
      git: CLASSES[flat[at + 12] as never],
    };
    const whole: Entry | undefined = flat[at + 13];
    entries.push(whole === undefined ? entry : Object.assign(entry, whole));
  }
  return entries;
}
