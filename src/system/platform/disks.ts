// What kind of file system a path is on. The path need not exist.
import { join, relative } from "node:path";
import * as fs from "../fs.js";
import { runProgram } from "../programs.js";
import { platform } from "./current.js";
import { listMounts, mountOf } from "./mounts.js";

/** Linux's numbers for file systems, from statfs(2). */
const IN_MEMORY = { tmpfs: 0x01021994, ramfs: 0x858458f6 };
const OVERLAY = 0x794c7630;
/** tmpfs is not among these: a write through a mapping can leave its times as they were. */
const TRUE_CTIME = {
  ext4: 0xef53,
  xfs: 0x58465342,
  btrfs: 0x9123683e,
  zfs: 0x2fc12fc1,
  f2fs: 0xf2f52010,
  bcachefs: 0xca451a4e,
  overlay: OVERLAY,
};

/** Whether what is written there is gone after a restart. */
export function isInMemory(path: string): boolean {
  return Object.values(IN_MEMORY).includes(typeOf(path));
}

/** Whether every change to a file there moves its ctime. False for any disk that is not known to do so. */
export function hasTrueCtime(path: string): boolean {
  if (platform.hasProc) return Object.values(TRUE_CTIME).includes(typeOf(path));
  // macOS has no fixed numbers for file systems, but its data volume is always APFS.
  const { dataVolume } = platform;
  return dataVolume !== undefined && fs.ifPresent(() => fs.stat(dataVolume).dev) === fs.stat(existing(path)).dev;
}

/**
 * Whether a folder comes from a read-only layer of an overlay, where removing it frees nothing. Inside a container
 * the layers cannot be seen: there the answer is false, and renaming the folder fails with EXDEV.
 */
export function isInLowerLayer(folder: string): boolean {
  const mount = typeOf(folder) === OVERLAY ? mountOf(folder, listMounts()) : undefined;
  if (!mount) return false;
  const ctimeOf = (path: string): bigint => fs.lstat(path).ctimeNs;
  return mount.lowerLayers.some((layer) => {
    const below = join(layer, mount.root, relative(mount.point, folder));
    // A folder that was deleted and made again hides its namesake below, and shares no entry with it.
    const showsThrough = (name: string): boolean =>
      fs.ifPresent(() => ctimeOf(join(folder, name))) === ctimeOf(join(below, name));
    try {
      return [".", ...fs.readdir(below)].some(showsThrough);
    } catch {
      return false;
    }
  });
}

/** A text that changes each time the machine starts; undefined where the system gives none. */
export async function bootId(): Promise<string | undefined> {
  try {
    const text = platform.hasProc
      ? fs.readFile("/proc/sys/kernel/random/boot_id")
      : (await runProgram("sysctl", ["-n", "kern.bootsessionuuid"])).stdout;
    return text.toString().trim() || undefined;
  } catch {
    return undefined;
  }
}

function existing(path: string): string {
  return fs.nearestExisting(fs.canonical(path));
}

function typeOf(path: string): number {
  return platform.hasProc ? fs.statfs(existing(path)).type >>> 0 : 0;
}
