// Creates one entry, always exclusively, and gives it its metadata.
import { codeOf, damaged, WsArchiveError } from "../report/errors.js";
import { succeeds, UNSUPPORTED } from "../report/expected.js";
import { type Area, type Entry, locate } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { encodeName, parentOf } from "../system/names.js";
import { platform } from "../system/platform/current.js";
import { writeXattrs } from "../system/platform/xattrs.js";
import { entryOf } from "./scan.js";

/** The entries whose metadata this process could not set. */
export interface Unset {
  owners: string[];
  xattrs: string[];
}

const HOLE = Buffer.alloc(4096);
const SET_ID = 0o6000;
const user = { uid: process.geteuid?.() ?? 0, gid: process.getegid?.() ?? 0 };

/** A file being written. Call `finish` after its last piece, and `close` in any case. */
export class NewFile {
  readonly #entry: Entry;
  readonly #location: string;
  readonly #fd: number;
  #position = 0;

  constructor(areas: Area[], entry: Entry) {
    this.#entry = entry;
    this.#location = locate(areas, entry.path);
    // Its folder is private, and `finish` sets its mode. Asking for one here would cost another call.
    this.#fd = exclusively(entry, () => fs.open(this.#location, "wx"));
  }

  write(piece: Uint8Array): void {
    if (this.#entry.sparse === undefined) fs.writeAll(this.#fd, piece, this.#position);
    else writeAroundHoles(this.#fd, piece, this.#position);
    this.#position += piece.length;
  }

  finish(unset: Unset): void {
    if (this.#entry.sparse !== undefined) fs.ftruncate(this.#fd, this.#entry.size);
    applyMetadata(this.#entry, this.#location, unset, this.#fd);
  }

  close(): void {
    fs.close(this.#fd);
  }
}

export function createFile(areas: Area[], entry: Entry, pieces: Iterable<Uint8Array>, unset: Unset): void {
  const file = new NewFile(areas, entry);
  try {
    for (const piece of pieces) file.write(piece);
    file.finish(unset);
  } finally {
    file.close();
  }
}

/** Anything that has no content and is no pipe. A folder gets its metadata later. */
export function createBare(areas: Area[], entry: Entry, unset: Unset): void {
  const location = locate(areas, entry.path);
  if (entry.type === "folder") {
    exclusively(entry, () => fs.mkdir(location, 0o700));
  } else if (entry.link !== undefined) {
    const first = locate(areas, entry.link);
    const isAlike = fs.ifPresent(() => entryOf("", fs.lstat(first))?.type) === entry.type;
    if (!isAlike) throw damaged("a hard link names no entry of its type");
    exclusively(entry, () => fs.link(first, location));
  } else if (entry.type === "symlink") {
    exclusively(entry, () => fs.symlink(entry.target as string, location));
    applyMetadata(entry, location, unset);
  } else {
    createFile(areas, entry, [], unset);
  }
}

/** The owner first, which clears set-id bits; then attributes, which need write access; the time last. */
export function applyMetadata(entry: Entry, location: string, unset: Unset, fd?: number): void {
  let { mode } = entry;
  if ((entry.uid !== user.uid || entry.gid !== user.gid) && !trySetOwner(location, entry.uid, entry.gid)) {
    trySetGroup(location, entry.gid);
    unset.owners.push(entry.path);
    // They would now grant this user's rights instead.
    if (entry.type === "file") mode &= ~SET_ID;
  }
  // A umask may have taken that access from a new file.
  if (entry.xattrs && fd !== undefined) fs.fchmod(fd, 0o600);
  if (entry.xattrs && !writeXattrs(location, entry.xattrs)) unset.xattrs.push(entry.path);
  if (fd !== undefined) fs.fchmod(fd, mode);
  else if (entry.type !== "symlink") fs.chmod(location, mode);
  fs.setMtime(location, entry.mtime);
}

/** Gives a folder this process's own group, so that what is made in it needs no change of owner. */
export function takeOwnership(location: string): void {
  trySetGroup(location, user.gid);
}

/** Bun takes -1, which should leave the owner as it is, for the user 4294967294. */
function trySetGroup(location: string, gid: number): void {
  trySetOwner(location, Number(fs.lstat(location).uid), gid);
}

export function trySetOwner(location: string, uid: number, gid: number): boolean {
  return succeeds([...UNSUPPORTED, "EINVAL"], () => fs.lchown(location, uid, gid));
}

/** The error's one path is the entry's. The caller, who has the whole list, words the message. */
export function exclusively<T>(entry: Entry, create: () => T): T {
  try {
    return create();
  } catch (error) {
    const details = { paths: [entry.path], cause: error };
    if (codeOf(error) === "EEXIST") throw new WsArchiveError("NAME_COLLISION", "names collide", "use --to", details);
    if (isRejected(entry, error)) throw new WsArchiveError("NAME_REJECTED", "a name is rejected", "use --to", details);
    throw error;
  }
}

/** Whether the disk cannot hold this name, or this kind of entry. Each kind of disk says so in its own way. */
function isRejected({ type, link }: Entry, error: unknown): boolean {
  const { code = "", path = "", dest = path } = error as NodeJS.ErrnoException & { dest?: string };
  if (code === "EILSEQ" || code === "EINVAL") return true;
  if (code === "ENAMETOOLONG") return encodeName(dest).length < platform.longestPath;
  if (code === "ENOENT") return fs.exists(parentOf(dest));
  const isSpecial = link !== undefined || type === "symlink" || type === "fifo";
  return isSpecial && [...UNSUPPORTED, "EMLINK"].includes(code);
}

function writeAroundHoles(fd: number, piece: Uint8Array, position: number): void {
  let start = 0;
  for (let at = 0; at < piece.length; ) {
    const end = Math.min(piece.length, at + HOLE.length - ((position + at) % HOLE.length));
    if (HOLE.compare(piece, at, end, 0, end - at) === 0) {
      if (at > start) fs.writeAll(fd, piece.subarray(start, at), position + start);
      start = end;
    }
    at = end;
  }
  if (start < piece.length) fs.writeAll(fd, piece.subarray(start), position + start);
}
