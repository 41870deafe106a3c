// Locks that die with their holder: flock(2) on a descriptor of this process. Two calls in one process
// exclude each other like two processes, because each opens a descriptor of its own.
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, throwIfAborted, WsArchiveError } from "../errors.js";
import { quote } from "../text.js";
import * as fs from "./fs.js";
import { runProgram } from "./programs.js";

export interface LockOptions {
  /** Let other shared holders in. */
  shared?: boolean;
  signal?: AbortSignal | undefined;
}

const DARWIN_SHLOCK = 0x10;
const DARWIN_EXLOCK = 0x20;

/** Runs `action` holding the lock of a folder that exists. It writes nothing, so it works on a full disk. */
export async function withFolderLock<T>(folder: string, options: LockOptions, action: () => Promise<T>): Promise<T> {
  const fd = await openLocked(folder, fs.constants.O_RDONLY, options);
  try {
    return await action();
  } finally {
    fs.close(fd);
  }
}

/** Runs `action` holding the lock of a file, which exists only while it is held. */
export async function withFileLock<T>(
  file: string,
  signal: AbortSignal | undefined,
  action: () => Promise<T>,
): Promise<T> {
  for (;;) {
    const fd = await openLocked(file, fs.constants.O_RDWR | fs.constants.O_CREAT, { signal });
    try {
      // The holder before us removed the file that we waited on.
      if (fs.fstat(fd).ino !== fs.ifPresent(() => fs.lstat(file))?.ino) continue;
      try {
        return await action();
      } finally {
        fs.ifPresent(() => fs.unlink(file));
      }
    } finally {
      fs.close(fd);
    }
  }
}

async function openLocked(path: string, flags: number, { shared, signal }: LockOptions): Promise<number> {
  throwIfAborted(signal);
  if (process.platform === "darwin") return pollOpen(path, flags | (shared ? DARWIN_SHLOCK : DARWIN_EXLOCK), signal);
  const fd = fs.open(path, flags, 0o600);
  try {
    // The lock belongs to the open file, so it outlasts the program that took it.
    const { status, stderr } = await runProgram("flock", [shared ? "-s" : "-x", "3"], { descriptors: [fd], signal });
    if (status === 0) return fd;
    throwIfAborted(signal);
    throw new WsArchiveError("IO", `cannot lock ${quote(path)}: ${quote(stderr)}`, "use a disk that supports flock");
  } catch (error) {
    fs.close(fd);
    throw error;
  }
}

async function pollOpen(path: string, flags: number, signal: AbortSignal | undefined): Promise<number> {
  for (;;) {
    try {
      return fs.open(path, flags | fs.constants.O_NONBLOCK, 0o600);
    } catch (error) {
      if (codeOf(error) !== "EAGAIN") throw error;
      await sleep(25, undefined, { signal });
    }
  }
}
