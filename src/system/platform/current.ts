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
  /** Whether /proc tells of processes, mounts and the boot. Elsewhere programs such as `lsof` are asked. */
  hasProc: boolean;
  /** Whether ACLs and flags are kept apart from the extended attributes, where Node cannot read them. */
  hasBsdFlags: boolean;
  /** The command that makes an immutable file removable. */
  clearImmutable: string;
  /** Extended attributes that the system puts on files, and that no program can set or remove. */
  systemAttributes: string[];
  /** Where the disk of the users' files is mounted. Its top folders are also reached from `/`, without a link. */
  dataVolume?: string;
}

const LINUX: Platform = {
  longestPath: 4095,
  canLinkToSymlink: true,
  canSyncOneDisk: true,
  hasProc: true,
  hasBsdFlags: false,
  clearImmutable: "chattr -i",
  systemAttributes: [],
};

const BSD: Platform = {
  longestPath: 1023,
  canLinkToSymlink: false,
  canSyncOneDisk: false,
  hasProc: false,
  hasBsdFlags: true,
  clearImmutable: "chflags nouchg,nouappnd",
  systemAttributes: [],
};

const DARWIN: Platform = {
  ...BSD,
  lockFlags: { shared: 0x10, exclusive: 0x20 },
  systemAttributes: ["com.apple.provenance"],
  dataVolume: "/System/Volumes/Data",
};

export const platform: Platform = { linux: LINUX, android: LINUX, darwin: DARWIN }[process.platform as string] ?? BSD;
