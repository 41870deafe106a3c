// The jobs that describe what is in folders, for a snapshot.
import { dirname } from "node:path";
import { codeOf, WsArchiveError } from "../report/errors.js";
import { FORBIDDEN, isAmong, MISSING } from "../report/expected.js";
import { quote } from "../report/text.js";
import { type Area, areaOf, displayPath, type Entry, type EntryType, homeOf, locate } from "../snapshot/entry.js";
import { LIMITS } from "../snapshot/limits.js";
import type { LeftOut } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { encodeName } from "../system/names.js";
import { platform } from "../system/platform/current.js";
import { readXattrs, type Xattrs } from "../system/platform/xattrs.js";
import type { Job } from "../system/threads/job.js";
import { HIDDEN_NAME_BYTES } from "./hidden.js";
import { type Assignment, descend, type Run, type Stretch, type Visitor } from "./runs.js";

/** One of several names of an inode. */
export interface Linked {
  path: string;
  /** With its size and time: an inode that changed between two looks at it is not taken for one file. */
  inode: string;
  names: number;
  diskBytes: number;
}

/** What a scan finds beside the entries. */
export interface Findings {
  linked: Linked[];
  leftOut: LeftOut[];
  /** The space that the entries take on disk, less the `linked` ones, which must be counted once for each inode. */
  diskBytes: number;
  /** The length of the files. */
  bytes: number;
}

export interface Rules {
  areas: Area[];
  /** Refuse what could not be deleted. */
  forRemoval: boolean;
  /** By their names as entries, folders that are not entered, and the reason that they are left out with. */
  skip?: Map<string, LeftOut["reason"]> | undefined;
}

const { R_OK, W_OK, X_OK, S_IFMT, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO, S_IFSOCK } = fs.constants;
const USER = process.geteuid?.();
const STICKY = 0o1000;
const TYPES = new Map<number, EntryType>([
  [S_IFREG, "file"],
  [S_IFDIR, "folder"],
  [S_IFLNK, "symlink"],
  [S_IFIFO, "fifo"],
  [S_IFSOCK, "socket"],
]);

export const scanJob: Job<Rules & Assignment, Findings & Run> = {
  name: "scan",
  isLean: true,
  run(input) {
    const scanner = new Scanner(input, input.budget);
    const run = descend(input.stretches, scanner);
    return { ...scanner.found, ...run };
  },
};

/** A class and no closures, so that V8 compiles it once for all of a thread's jobs. */
class Scanner implements Visitor<fs.Stats> {
  readonly entries: Entry[] = [];
  readonly found = noFindings();
  budget: number;
  readonly #rules: Rules;
  #room = 0;

  constructor(rules: Rules, budget: number) {
    this.#rules = rules;
    this.budget = budget;
  }

  resume({ path, location }: Stretch): fs.Stats | undefined {
    this.#room = roomIn(areaOf(this.#rules.areas, path) as Area);
    return attempt(this.found, path, () => fs.lstat(location));
  }

  list(path: string, location: string): string[] | undefined {
    const names = attempt(this.found, path, () => fs.readdir(location).sort());
    if (!names && this.entries.at(-1)?.path === path) this.entries.pop();
    return names;
  }

  visit(path: string, location: string, around: fs.Stats): fs.Stats | undefined {
    try {
      if (path.length * 3 > this.#room && encodeName(path).length > this.#room)
        return leave(this.found, path, "too-long");
      const stats = fs.lstat(location);
      const entry = describe(this.#rules, this.found, path, location, stats, around);
      if (entry) this.entries.push(entry);
      return entry?.type === "folder" ? stats : undefined;
    } catch (error) {
      return passOver(this.found, path, error);
    }
  }
}

/** Gives the places in `entries` of those that have attributes, with them; or with none where they cannot be read. */
export const attributesJob: Job<{ areas: Area[]; entries: Entry[] }, Map<number, Xattrs | undefined>> = {
  name: "attributes",
  isLean: true,
  run({ areas, entries }) {
    const found = new Map<number, Xattrs | undefined>();
    for (let index = 0; index < entries.length; index++) {
      const location = locate(areas, (entries[index] as Entry).path);
      const xattrs = readXattrs(location);
      if (xattrs ? xattrs.length > 0 : fs.exists(location)) found.set(index, xattrs);
    }
    return found;
  },
};

export function noFindings(): Findings {
  return { linked: [], leftOut: [], diskBytes: 0, bytes: 0 };
}

/** The entry of an area's own folder. */
export function describeTop(rules: Rules, found: Findings, { name, location }: Area): Entry | undefined {
  const around = fs.lstat(dirname(location));
  return attempt(found, name, () => describe(rules, found, name, location, fs.lstat(location), around));
}

/** The most bytes of an entry's name. It must also work beneath the hidden name of a removal or a restore. */
function roomIn({ name, path }: Area): number {
  const longestTop = Math.max(encodeName(path).length, encodeName(dirname(path)).length + 1 + HIDDEN_NAME_BYTES);
  return Math.min(platform.longestPath, LIMITS.pathBytes) - longestTop + name.length;
}

/** Throws the refusals that concern the entry. */
function describe(
  rules: Rules,
  found: Findings,
  path: string,
  location: string,
  stats: fs.Stats,
  around: fs.Stats,
): Entry | undefined {
  const entry = entryOf(path, stats);
  if (!entry) return leave(found, path, "device");
  const reason = entry.type === "folder" ? rules.skip?.get(path) : undefined;
  if (reason) return leave(found, path, reason);
  requireAccess(rules, entry, location);
  if (rules.forRemoval) requireRemovable(rules, entry, stats, around);
  const diskBytes = Number(stats.blocks) * 512;
  if (entry.type === "symlink") entry.target = fs.readlink(location);
  if (entry.type === "file" && diskBytes + 4096 <= entry.size) entry.sparse = diskBytes;
  found.bytes += entry.size;
  const names = entry.type === "folder" ? 1 : Number(stats.nlink);
  if (names < 2) found.diskBytes += diskBytes;
  else found.linked.push({ path, inode: `${stats.dev}:${stats.ino}:${entry.size}:${entry.mtime}`, names, diskBytes });
  return entry;
}

/** Undefined for a device node. */
export function entryOf(path: string, stats: fs.Stats): Entry | undefined {
  const mode = Number(stats.mode);
  const type = TYPES.get(mode & S_IFMT);
  if (!type) return undefined;
  return {
    path,
    type,
    mode: mode & 0o7777,
    uid: Number(stats.uid),
    gid: Number(stats.gid),
    // Rounded down, also before 1970.
    mtime: Number((stats.mtimeNs < 0n ? stats.mtimeNs - 999n : stats.mtimeNs) / 1000n),
    ctime: Number(stats.ctimeNs / 1000n),
    ino: Number(stats.ino),
    size: type === "file" ? Number(stats.size) : 0,
    // With these, it has the same shape in memory as an entry that has crossed threads.
    sha256: undefined,
    offset: undefined,
    layer: undefined,
    git: undefined,
  };
}

function requireAccess(rules: Rules, entry: Entry, location: string): void {
  if (entry.type !== "file" && entry.type !== "folder") return;
  // The mode says as much. Only a removal needs the call, which also finds a file that is immutable.
  if (!rules.forRemoval && entry.uid === USER && entry.type === "file" && entry.mode & 0o400) return;
  const reading = entry.type === "folder" ? R_OK | X_OK : R_OK;
  try {
    fs.access(location, rules.forRemoval ? reading | W_OK : reading);
  } catch (error) {
    const code = codeOf(error) ?? "";
    if (!rules.forRemoval || !["EACCES", "EPERM", "EROFS", "ETXTBSY"].includes(code)) throw error;
    fs.access(location, reading);
    if (code === "EPERM")
      throw undeletable(rules.areas, entry.path, "it is immutable", `clear that flag (${platform.clearImmutable})`);
    if (code === "EROFS") throw undeletable(rules.areas, entry.path, "its disk is read-only", "mount it for writing");
    // Removal makes a folder of our own writable, and needs no access to a file or to an empty folder.
    if (entry.type === "folder" && entry.uid !== process.geteuid?.() && fs.readdir(location).length > 0) {
      throw undeletable(rules.areas, entry.path, `it belongs to user ${entry.uid}`, "take it over (chown -R)");
    }
  }
}

function requireRemovable(rules: Rules, entry: Entry, stats: fs.Stats, parent: fs.Stats): void {
  if (entry.type === "folder" && stats.dev !== parent.dev) throw mountPoint(rules.areas, entry.path);
  if (!(Number(parent.mode) & STICKY)) return;
  const user = process.geteuid?.() ?? 0;
  if (user !== 0 && user !== entry.uid && user !== Number(parent.uid)) {
    throw undeletable(
      rules.areas,
      entry.path,
      `it belongs to user ${entry.uid}, in a sticky folder`,
      "take it over (chown)",
    );
  }
}

function attempt<T>(found: Findings, path: string, call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    return passOver(found, path, error);
  }
}

/** An entry that vanishes during the walk is simply not there: the recheck notices what matters. */
function passOver(found: Findings, path: string, error: unknown): undefined {
  if (isAmong(error, FORBIDDEN)) return leave(found, path, "unreadable");
  if (codeOf(error) === "ENAMETOOLONG") return leave(found, path, "too-long");
  if (!isAmong(error, MISSING)) throw error;
}

function leave({ leftOut }: Findings, path: string, reason: LeftOut["reason"]): undefined {
  leftOut.push({ path, reason });
}

const OR_KEEP = "or take a snapshot without removing the checkout with --keep";

export function mountPoint(areas: Area[], path: string): WsArchiveError {
  return refusal(areas, path, "MOUNT_POINT", "is a mount point", `unmount it, ${OR_KEEP}`);
}

export function undeletable(areas: Area[], path: string, why: string, wayOut: string): WsArchiveError {
  return refusal(areas, path, "UNDELETABLE", `cannot be removed: ${why}`, `${wayOut}, ${OR_KEEP}`);
}

function refusal(
  areas: Area[],
  path: string,
  code: WsArchiveError["code"],
  what: string,
  hint: string,
): WsArchiveError {
  return new WsArchiveError(code, `${quote(displayPath(areas, path))} ${what}`, hint, { paths: [homeOf(areas, path)] });
}
