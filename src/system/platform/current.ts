// What differs between systems. No other folder asks which system this is.

export interface Platform {
  /** The most bytes that a path given to a system call may have. */
  longestPath: number;
  /** Whether a hard link can be made to a symbolic link. Some systems link to its target instead. */
  canLinkToSymlink: boolean;
  /** Flags that make open(2) take a lock. Without them the program `flock` takes it. */
  lockFlags?: { shared: number; exclusive: number };
  /** Whether the program `sync` can be given one disk, and waits for it. */
  canSyncOneDisk: boolean;
}

const LINUX: Platform = { longestPath: 4095, canLinkToSymlink: true, canSyncOneDisk: true };
const OTHER_UNIX: Platform = { longestPath: 1023, canLinkToSymlink: false, canSyncOneDisk: false };
const DARWIN: Platform = { ...OTHER_UNIX, lockFlags: { shared: 0x10, exclusive: 0x20 } };

export const platform: Platform = { linux: LINUX, darwin: DARWIN }[process.platform as string] ?? OTHER_UNIX;
