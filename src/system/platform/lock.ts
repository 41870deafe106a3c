// Locks that die with their holder: flock(2) on a descriptor of this process. Two calls in one process
// exclude each other like two processes, because each opens a descriptor of its own.
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, throwIfAborted, WsArchiveError } from "../../report/errors.js";
import { isAmong, MISSING, UNSEEN, unless } from "../../report/expected.js";
import { printable, quote } from "../../report/text.js";
import * as fs from "../fs.js";
import { runProgram } from "../programs.js";
import { filterPaced } from "../threads/pace.js";
import { platform } from "./current.js";

export interface LockOptions {
  /** Let other shared holders in. */
  shared?: boolean;
  signal?: AbortSignal | undefined;
}

/** The processes that hold the lock of a file or folder, in words. Those of another user or container are not seen. */
export async function lockHolders(path: string): Promise<string[]> {
  const real = fs.realpath(path);
  const holds = (pid: number): boolean =>
    fs
      .readdir(`/proc/${pid}/fd`)
      .some(
        (fd) =>
          fs.ifPresent(() => fs.readlink(`/proc/${pid}/fd/${fd}`)) === real &&
          fs.readFile(`/proc/${pid}/fdinfo/${fd}`).includes("lock:"),
      );
  // Without /proc, a process that waits keeps the file closed, so whoever has it open holds it.
  const names = platform.hasProc
    ? fs.readdir("/proc")
    : `${(await runProgram("lsof", ["-t", real])).stdout}`.split("\n");
  const pids = await filterPaced(
    names.map(Number).filter(Boolean),
    (pid) => !platform.hasProc || unless(UNSEEN, () => holds(pid)) === true,
  );
  return Promise.all(pids.map(async (pid) => `process ${pid}${await commandOf(pid)}`));
}

/** Such as ` (ws-archive prune)`. Further arguments may be secret. */
async function commandOf(pid: number): Promise<string> {
  const line = platform.hasProc
    ? unless(UNSEEN, () => fs.readFile(`/proc/${pid}/cmdline`))
    : (await runProgram("ps", ["-o", "command=", "-p", `${pid}`])).stdout;
  const words = `${line ?? ""}`.split(/[\0\s]/);
  const at = Math.max(
    0,
    words.findIndex((word) => /(^|\/)ws-(un)?archive(\.cjs)?$/.test(word)),
  );
  const command = [basename(words[at] ?? "", ".cjs"), ...(/^[a-z]+$/.exec(words[at + 1] ?? "") ?? [])].join(" ");
  return command && ` (${printable(command)})`;
}

/**
 * Runs `action` holding the lock of a folder or file that exists. It writes nothing, so it works on a full disk.
 * A process that inherits the descriptor holds the lock too, until it ends.
 */
export async function withFolderLock<T>(
  folder: string,
  options: LockOptions,
  action: (fd: number) => Promise<T>,
): Promise<T> {
  const fd = await openLocked(folder, fs.constants.O_RDONLY, options);
  try {
    return await action(fd);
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
      if (!isAt(fd, file)) continue;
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

/** Whether anyone holds the lock of a file or a folder at this moment. */
export async function isLocked(path: string, signal?: AbortSignal): Promise<boolean> {
  return (await ifUnlocked(path, signal, () => undefined)) === "held";
}

/** Removes the lock file of a holder that died, after `tidy` has run under that lock. It never waits. */
export async function clearFileLock(
  file: string,
  signal: AbortSignal | undefined,
  tidy: () => Promise<void>,
): Promise<void> {
  await ifUnlocked(file, signal, async (fd) => {
    if (!isAt(fd, file)) return;
    await tidy();
    fs.unlink(file);
  });
}

function isAt(fd: number, file: string): boolean {
  return fs.fstat(fd).ino === fs.ifPresent(() => fs.lstat(file))?.ino;
}

async function ifUnlocked(
  path: string,
  signal: AbortSignal | undefined,
  action: (fd: number) => unknown,
): Promise<"held" | "free"> {
  let fd: number;
  try {
    fd = await openLocked(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK, { signal }, false);
  } catch (error) {
    if (isAmong(error, MISSING)) return "free";
    if (codeOf(error) === "EAGAIN") return "held";
    throw error;
  }
  try {
    await action(fd);
    return "free";
  } finally {
    fs.close(fd);
  }
}

/** Without `wait`, a lock that is held fails with EAGAIN. */
async function openLocked(path: string, flags: number, { shared, signal }: LockOptions, wait = true): Promise<number> {
  throwIfAborted(signal);
  const lockFlag = platform.lockFlags?.[shared ? "shared" : "exclusive"];
  while (lockFlag !== undefined) {
    try {
      return fs.open(path, flags | lockFlag | fs.constants.O_NONBLOCK, 0o600);
    } catch (error) {
      if (codeOf(error) !== "EAGAIN" || !wait) throw error;
      await sleep(25, undefined, { signal });
    }
  }
  const fd = fs.open(path, flags, 0o600);
  try {
    // The lock belongs to the open file, so it outlasts the program that took it.
    const args = [shared ? "-s" : "-x", ...(wait ? [] : ["-n"]), "3"];
    const { status, stderr } = await runProgram("flock", args, { descriptors: [fd], signal });
    if (status === 0) return fd;
    throwIfAborted(signal);
    if (status === 1 && stderr === "" && !wait) throw Object.assign(new Error("the lock is held"), { code: "EAGAIN" });
    throw new WsArchiveError("IO", `cannot lock ${quote(path)}: ${quote(stderr)}`, "use a disk that supports flock");
  } catch (error) {
    fs.close(fd);
    throw error;
  }
}
