// The job that lists folders and describes what is in them.
import { codeOf, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type Area, displayPath, type Entry, type EntryType, homeOf, locate } from "../snapshot/entry.js";
import type { LeftOut } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { platform } from "../system/platform/current.js";
import { readXattrs } from "../system/platform/xattrs.js";
import type { Job } from "../system/threads/job.js";

/** A folder to list, or one run of the names in a folder that is too large for one job. */
export interface Assignment {
  folder: string;
  part?: number;
  /** The names to describe, joined with slashes. Absent for a whole folder. */
  names?: string;
}

/** One of several names of an inode. */
export interface Linked {
  path: string;
  /** With its size and time: an inode that changed between two looks at it is not taken for one file. */
  inode: string;
  names: number;
  diskBytes: number;
}

export interface Scan {
  listings: { folder: string; part: number; entries: Entry[] }[];
  /** What the job had no budget left for. */
  rest: Assignment[];
  linked: Linked[];
  /** The space that the entries take on disk, less the `linked` ones, which must be counted once for each inode. */
  diskBytes: number;
  unreadXattrs: string[];
  leftOut: LeftOut[];
}

interface ScanInput {
  areas: Area[];
  assignments: Assignment[];
  /** About how many entries to describe. */
  budget: number;
  /** Refuse also what could not be deleted. */
  forRemoval: boolean;
}

const NAMES_PER_PART = 1000;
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

export const scanJob: Job<ScanInput, Scan> = {
  name: "scan",
  run(input) {
    const scan = emptyScan(input.assignments);
    for (let budget = input.budget; budget > 0 && scan.rest.length > 0; budget--) {
      const { folder, part = 0, names } = scan.rest.pop() as Assignment;
      const location = locate(input.areas, folder);
      const parent = attempt(scan, folder, () => fs.lstat(location));
      const listed = names?.split("/") ?? attempt(scan, folder, () => fs.readdir(location).sort());
      if (!parent || !listed) continue;
      if (names === undefined && listed.length > input.budget) {
        for (let at = 0; at < listed.length; at += NAMES_PER_PART) {
          scan.rest.push({ folder, part: at / NAMES_PER_PART, names: listed.slice(at, at + NAMES_PER_PART).join("/") });
        }
        break;
      }
      const entries = listed.flatMap(
        (name) => describe(input, scan, `${folder}/${name}`, `${location}/${name}`, parent) ?? [],
      );
      scan.listings.push({ folder, part, entries });
      for (const { type, path } of entries) if (type === "folder") scan.rest.push({ folder: path });
      budget -= entries.length;
    }
    return scan;
  },
};

export function emptyScan(rest: Assignment[] = []): Scan {
  return { listings: [], rest, linked: [], diskBytes: 0, unreadXattrs: [], leftOut: [] };
}

type Rules = Pick<ScanInput, "areas" | "forRemoval">;

/** The entry for what is at `location`, or undefined if it has gone. Throws the refusals that concern it. */
export function describe(
  rules: Rules,
  scan: Scan,
  path: string,
  location: string,
  parent: fs.Stats,
): Entry | undefined {
  return attempt(scan, path, () => {
    const stats = fs.lstat(location);
    const entry = entryOf(path, stats);
    if (!entry) return void scan.leftOut.push({ path, reason: "device" });
    requireAccess(rules, entry, location);
    if (rules.forRemoval) requireRemovable(rules, entry, stats, parent);
    const diskBytes = Number(stats.blocks) * 512;
    if (entry.type === "symlink") entry.target = fs.readlink(location);
    if (entry.type === "file" && diskBytes + 4096 <= entry.size) entry.sparse = diskBytes;
    const xattrs = readXattrs(location);
    if (!xattrs) scan.unreadXattrs.push(path);
    else if (xattrs.length > 0) entry.xattrs = xattrs;
    const names = entry.type === "folder" ? 1 : Number(stats.nlink);
    if (names < 2) scan.diskBytes += diskBytes;
    else scan.linked.push({ path, inode: `${stats.dev}:${stats.ino}:${entry.size}:${entry.mtime}`, names, diskBytes });
    return entry;
  });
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

/** An entry that vanishes during the walk is simply not there: the recheck notices what matters. */
function attempt<T>({ leftOut }: Scan, path: string, call: () => T): T | undefined {
  try {
    return fs.ifPresent(call);
  } catch (error) {
    const code = codeOf(error);
    if (code !== "EACCES" && code !== "EPERM" && code !== "ENAMETOOLONG") throw error;
    return void leftOut.push({ path, reason: code === "ENAMETOOLONG" ? "too-long" : "unreadable" });
  }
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
