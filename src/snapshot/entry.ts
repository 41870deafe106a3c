// What a snapshot knows of each thing on disk. docs/format.md gives the stored form.
import { isWithin } from "../system/names.js";

/** `deleted` is a path that git tracks and the disk lacks. A socket is listed but cannot be restored. */
export type EntryType = "file" | "folder" | "symlink" | "fifo" | "socket" | "deleted";

/** How the innermost checkout around an entry sees it. `changed` means that it differs from the index. */
export type GitClass = "clean" | "changed" | "untracked" | "ignored";

/** A version of a path as git stores it. */
export interface GitVersion {
  /** Git's mode in octal digits: `100644`, `100755`, `120000` or `160000`. */
  mode: string;
  oid: string;
}

/** A new field needs its place in wire.ts too. */
export interface Entry {
  /** The member's name in the tar: its area, then its path there. `files` itself is the checkout's top folder. */
  path: string;
  type: EntryType;
  /** Permission bits, with set-id and sticky. */
  mode: number;
  uid: number;
  gid: number;
  /** Microseconds since 1970. */
  mtime: number;
  /** Microseconds since 1970. With `ino` it serves the recheck, and is not restored. */
  ctime: number;
  ino: number;
  /** Bytes of content; 0 for all but files. */
  size: number;
  /** Of a file's content, in hex, once it has been read. */
  sha256?: string | undefined;
  /** Where a file's content starts in the tar: the snapshot's own, or that of its layer. Absent for an empty file. */
  offset?: number | undefined;
  /** Which of the manifest's layers holds the content, under its `sha256`. */
  layer?: number | undefined;
  /** Absent for what is in no checkout or in a git directory, and for folders that are neither ignored nor submodules. */
  git?: GitClass | undefined;
  /** Stage 0 of the index, where the path has one. Left out where the path is clean and not staged. */
  index?: GitVersion | undefined;
  /** The version in HEAD, where the path has one. Left out where the path is clean and not staged. */
  head?: GitVersion | undefined;
  /** How the index differs from HEAD, if it does. */
  staged?: "added" | "modified" | "deleted" | "conflict" | undefined;
  /** A symbolic link's target. */
  target?: string | undefined;
  /** The earlier entry that this one is a hard link to. */
  link?: string | undefined;
  /** For a file with holes, the bytes that it takes on disk. */
  sparse?: number | undefined;
  /** Extended attributes, ACLs among them: names and base64 values. */
  xattrs?: [string, string][] | undefined;
  /** A person excluded it: it is listed, and its content is not saved. */
  dropped?: true | undefined;
  /** It kept changing while a checkpoint read it. A file may be torn, and a folder may lack its newest entries. */
  restless?: true | undefined;
}

/** A folder on disk that a snapshot holds: a root of the workspace, or a worktree's private git directory. */
export interface Area {
  /** The prefix of its entries: `files`, `roots/N` or `git/N/private`. */
  name: string;
  /** Where it belongs. */
  path: string;
  /** Where it is now: `path`, or a hidden sibling while it is fenced or being restored. */
  location: string;
}

export function rootName(index: number): string {
  return index === 0 ? "files" : `roots/${index}`;
}

/** An entry with no metadata, for what is not a thing on disk. */
export function blankEntry(path: string, type: EntryType): Entry {
  return { path, type, mode: type === "file" ? 0o600 : 0, uid: 0, gid: 0, mtime: 0, ctime: 0, ino: 0, size: 0 };
}

/** Whether an entry is a file with bytes of its own to save. */
export function hasOwnContent({ size, link, dropped }: Entry): boolean {
  return size > 0 && link === undefined && !dropped;
}

export function hasSameAttributes(a: Entry, b: Entry): boolean {
  return a.xattrs === b.xattrs || JSON.stringify(a.xattrs) === JSON.stringify(b.xattrs);
}

export function areaOf(areas: readonly Area[], path: string): Area | undefined {
  return areas.find((area) => isWithin(path, area.name));
}

/** Where an entry is on disk now. */
export function locate(areas: readonly Area[], path: string): string {
  const area = requireArea(areas, path);
  return area.location + path.slice(area.name.length);
}

/** Where an entry belongs on disk. */
export function homeOf(areas: readonly Area[], path: string): string {
  const area = requireArea(areas, path);
  return area.path + path.slice(area.name.length);
}

/** An entry's name as a person knows it: relative in the first root, absolute elsewhere. */
export function displayPath(areas: readonly Area[], path: string): string {
  return path.startsWith("files/") ? path.slice("files/".length) : homeOf(areas, path);
}

function requireArea(areas: readonly Area[], path: string): Area {
  const area = areaOf(areas, path);
  if (!area) throw new Error(`no area holds ${path}`);
  return area;
}
