// The one module that starts git: no shell, no credentials, no network, and nothing that a repository configures.
import { type ChildProcess, spawn } from "node:child_process";
import { resolve } from "node:path";
import { Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { isMainThread } from "node:worker_threads";
import { codeOf, throwIfAborted, WsArchiveError } from "../report/errors.js";
import { printable, quote, shellWord } from "../report/text.js";
import * as fs from "../system/fs.js";
import { decodeName, encodeName } from "../system/names.js";

export interface GitCall {
  /** The git directory. It is always named, so that git never looks for one. */
  gitDir?: string | undefined;
  /** The work tree, and the folder that git runs in. Defaults to the git directory. */
  workTree?: string | undefined;
  input?: string | Uint8Array | AsyncIterable<Uint8Array> | undefined;
  /** Settings that override the repository's, as `key=value`. */
  config?: string[] | undefined;
  /** Variables that name a path, such as `GIT_OBJECT_DIRECTORY`: a folder, and what follows it. */
  paths?: Record<string, [folder: string, rest?: string]> | undefined;
  env?: Record<string, string> | undefined;
  /** Let git read the index. By default it sees none, because reading a split index changes a file's mtime. */
  useIndex?: boolean | undefined;
  /** The command changes refs or the index, which would start hooks. */
  writes?: boolean | undefined;
  /** The command writes a pack into the object directory. */
  addsObjects?: boolean | undefined;
  /** The user to run git as. Only root may choose one. */
  user?: { uid: number; gid: number } | undefined;
  /** Exit codes other than 0 that are answers. */
  accept?: number[] | undefined;
  /** The command may work for a long time without output. */
  slow?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

const OLDEST = "2.30";
/** No git before this one runs hooks that the config defines. */
const BEFORE_CONFIG_HOOKS = "2.50";
const SILENCE_MS = 120_000;
const SLOW_SILENCE_MS = 3_600_000;
const STDERR_KEPT = 4000;
const NOWHERE = "/nonexistent/ws-archive";

const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=",
  "core.useReplaceRefs=false",
  "core.commitGraph=false",
  "core.warnAmbiguousRefs=false",
  "core.bigFileThreshold=32m",
  "core.packedGitWindowSize=16m",
  "core.packedGitLimit=96m",
  "core.deltaBaseCacheLimit=32m",
  "core.fsync=all",
  "core.filesRefLockTimeout=1000",
  "reftable.lockTimeout=2000",
  "protocol.allow=never",
  "gc.auto=0",
  "maintenance.auto=false",
];

const ENVIRONMENT = {
  LC_ALL: "C",
  GIT_ALLOW_PROTOCOL: "none",
  GIT_NO_LAZY_FETCH: "1",
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_GRAFT_FILE: NOWHERE,
  GIT_OPTIONAL_LOCKS: "0",
  GIT_TERMINAL_PROMPT: "0",
  GIT_FLUSH: "0",
};

/** What git said when it ran to its end and turned the request down. */
class Complaint extends Error {}

/** What `requireGit` last found. Each operation asks anew. */
let lastVersion: string | undefined;

/** Git's version. Throws if there is no git or it is too old. */
export async function requireGit(signal?: AbortSignal): Promise<string> {
  const said = await gitText(["version"], { signal });
  const version = /^git version (\d+\.\d+(\.\d+)?)/.exec(said)?.[1];
  if (version === undefined) {
    throw new WsArchiveError("GIT_FAILED", `git gave no version, but ${quote(said)}`, "check the git on your PATH");
  }
  lastVersion = version;
  if (isAtLeast(version, OLDEST)) return version;
  throw new WsArchiveError("GIT_TOO_OLD", `git ${version} is too old`, `install git ${OLDEST} or later`);
}

export function isAtLeast(version: string, oldest: string): boolean {
  const padded = (numbers: string): string => numbers.replace(/\d+/g, (digits) => digits.padStart(6, "0"));
  return padded(version) >= padded(oldest);
}

/**
 * Git's own words, if `error` means that it turned a request down. A kill, a time limit or a failing disk proves
 * nothing about the repository, and gives undefined.
 */
export function complaintOf(error: unknown): string | undefined {
  return error instanceof WsArchiveError && error.cause instanceof Complaint ? error.cause.message : undefined;
}

/** For `catch`: gives `answer` if git turned the request down, and throws any other failure again. */
export function ifDeclined<T>(answer: (complaint: string) => T): (error: unknown) => T {
  return (error) => {
    const complaint = complaintOf(error);
    if (complaint === undefined) throw error;
    return answer(complaint);
  };
}

/** Runs git and returns its output. */
export async function git(args: string[], call: GitCall): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of gitStream(args, call)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** A short output as text, without its last newline. */
export async function gitText(args: string[], call: GitCall): Promise<string> {
  return decodeName(await git(args, call)).replace(/\n$/, "");
}

/** The output cut at each `separator`, in batches as it arrives, so that a long one never blocks the event loop. */
export async function* gitRecords(args: string[], call: GitCall, separator = "\n"): AsyncGenerator<string[]> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of gitStream(args, call)) {
    const bytes = Buffer.concat([rest, chunk]);
    const end = bytes.lastIndexOf(separator);
    rest = bytes.subarray(end + 1);
    if (end >= 0) yield decodeName(bytes.subarray(0, end)).split(separator);
  }
}

export async function gitLines(args: string[], call: GitCall, separator = "\n"): Promise<string[]> {
  const lines: string[] = [];
  for await (const batch of gitRecords(args, call, separator)) for (const line of batch) lines.push(line);
  return lines;
}

/** Input for git, with `separator` after each item. */
export async function* asInput(items: Iterable<string>, separator = "\n"): AsyncGenerator<Buffer> {
  let text = "";
  for (const item of items) {
    text += item + separator;
    if (text.length < 65_536) continue;
    yield encodeName(text);
    text = "";
  }
  if (text) yield encodeName(text);
}

/** Git's output as it comes. It throws at the end if git or its input failed; leaving early stops git. */
export async function* gitStream(args: string[], call: GitCall): AsyncGenerator<Buffer> {
  throwIfAborted(call.signal);
  const env = call.writes ? { ...call.env, ...(await hookSwitches(call)) } : call.env;
  const child =
    call.writes || call.addsObjects ? withUsableUmask(() => start(args, { ...call, env })) : start(args, call);
  let failure: unknown;
  let stderr = "";
  // SIGTERM lets git remove its lock files.
  const stop = (cause?: unknown): void => {
    failure ??= cause;
    if (child.pid !== undefined) child.kill();
  };
  const closed = new Promise<void>((resolve) => {
    child.on("close", () => resolve());
    child.on("error", (cause) => {
      failure ??= codeOf(cause) === "ENOENT" ? gitMissing(cause) : cause;
      resolve();
    });
  });
  child.stderr?.on("data", (chunk: Buffer) => {
    stderr = (stderr + chunk).slice(-STDERR_KEPT);
  });
  const fed = child.stdin ? feed(child.stdin, call.input ?? "", stop) : undefined;
  const limit = call.slow ? SLOW_SILENCE_MS : SILENCE_MS;
  const arm = (): NodeJS.Timeout => setTimeout(() => stop(failed(args, call, `no answer in ${limit / 1000} s`)), limit);
  const abort = (): void => stop();
  let timer = arm();
  call.signal?.addEventListener("abort", abort);
  try {
    for await (const chunk of child.stdout ?? []) {
      clearTimeout(timer);
      yield chunk;
      timer = arm();
    }
    await closed;
  } finally {
    clearTimeout(timer);
    call.signal?.removeEventListener("abort", abort);
    stop();
    await closed;
    child.stdin?.destroy();
    await fed;
  }
  throwIfAborted(call.signal);
  if (failure !== undefined) throw failure;
  if (child.exitCode !== 0 && !call.accept?.includes(child.exitCode ?? -1)) throw exitError(args, call, child, stderr);
}

/** Git inherits the umask, and under one such as 277 cannot use the folders that it makes. No worker may set it. */
function withUsableUmask(run: () => ChildProcess): ChildProcess {
  if (!isMainThread) return run();
  const mask = process.umask(0o077);
  process.umask(mask & 0o077);
  try {
    return run();
  } finally {
    process.umask(mask);
  }
}

function start(args: string[], call: GitCall): ChildProcess {
  const descriptors: number[] = [];
  // Node passes only UTF-8 to a program. Any other name, which only Linux allows, goes as an open folder.
  const pass = (folder: string): string =>
    folder.isWellFormed() ? folder : `/proc/self/fd/${2 + descriptors.push(fs.open(folder, "r"))}`;
  try {
    const { PATH = "", HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL: global } = process.env;
    const env: NodeJS.ProcessEnv = { ...ENVIRONMENT, HOME, XDG_CONFIG_HOME, ...call.env };
    // Git starts in another folder than ours. An empty value turns the user's settings off.
    env.GIT_CONFIG_GLOBAL = global && resolve(global);
    const folders = PATH.split(":").filter((folder) => folder.startsWith("/"));
    env.PATH = folders.join(":") || NOWHERE;
    if (!call.useIndex) env.GIT_INDEX_FILE = NOWHERE;
    for (const [name, [folder, rest = ""]] of Object.entries(call.paths ?? {})) env[name] = pass(folder) + rest;
    const place =
      call.gitDir === undefined
        ? []
        : ["-C", pass(call.workTree ?? call.gitDir), `--git-dir=${pass(call.gitDir)}`, "--work-tree=."];
    const settings = [...SETTINGS, ...(call.config ?? [])].flatMap((setting) => ["-c", setting]);
    // In a session of its own, git outlives a signal to our process group, and ends without leaving lock files.
    return spawn("git", [...place, ...settings, ...args], {
      cwd: "/",
      env,
      ...call.user,
      detached: true,
      stdio: [call.input === undefined ? "ignore" : "pipe", "pipe", "pipe", ...descriptors],
    });
  } finally {
    for (const fd of descriptors) fs.close(fd);
  }
}

/** If the input fails, git is stopped. A broken pipe is ignored: git has ended, and its exit code says why. */
async function feed(
  stdin: Writable,
  input: NonNullable<GitCall["input"]>,
  stop: (cause: unknown) => void,
): Promise<void> {
  async function* source(): AsyncGenerator<Uint8Array> {
    const chunks = typeof input === "string" ? [encodeName(input)] : input instanceof Uint8Array ? [input] : input;
    let isWriting = false;
    try {
      for await (const chunk of chunks) {
        isWriting = true;
        yield chunk;
        isWriting = false;
      }
    } catch (error) {
      if (!isWriting) stop(error);
    }
  }
  await pipeline(Readable.from(source(), { objectMode: false }), stdin).catch(() => undefined);
}

/** Newer versions of git also run hooks that the config defines, which only a setting for each turns off. */
async function hookSwitches({ gitDir, workTree, paths, signal }: GitCall): Promise<Record<string, string>> {
  if (lastVersion !== undefined && !isAtLeast(lastVersion, BEFORE_CONFIG_HOOKS)) return {};
  const args = ["config", "-z", "--name-only", "--get-regexp", "^hook\\..*\\.(event|command)$"];
  const keys = await gitLines(args, { gitDir, workTree, paths, signal, accept: [1] }, "\0");
  const env: Record<string, string> = { GIT_CONFIG_COUNT: String(keys.length) };
  keys.forEach((key, index) => {
    if (!key.isWellFormed()) throw failed(args, { gitDir }, `the hook ${quote(key)} cannot be turned off`);
    env[`GIT_CONFIG_KEY_${index}`] = key.replace(/[a-z]+$/, "enabled");
    env[`GIT_CONFIG_VALUE_${index}`] = "false";
  });
  return env;
}

function exitError(args: string[], call: GitCall, child: ChildProcess, stderr: string): WsArchiveError {
  const lines = stderr.split("\n").filter((line) => line.trim() && !/^(hint|warning):/.test(line));
  const marked = lines.filter((line) => /^(fatal|error):/.test(line));
  const said = printable((marked.length > 0 ? marked : lines).slice(-3).join("; ").slice(0, 600));
  if (/No space left|Out of diskspace|quota exceeded/i.test(stderr)) {
    const message = `the disk of ${quote(call.gitDir ?? "the repository")} is full (git ${args[0]}: ${said})`;
    return new WsArchiveError("NO_SPACE", message, "free some space there, then run it again");
  }
  if (child.exitCode === null) return failed(args, call, `it was ended by ${child.signalCode}`);
  const isFault = !said || /Input\/output error|Out of memory|Cannot allocate|Too many open files/i.test(stderr);
  return failed(args, call, said || `exit code ${child.exitCode}`, isFault ? undefined : new Complaint(said));
}

function failed(args: string[], { gitDir }: GitCall, problem: string, cause?: Error): WsArchiveError {
  const where = gitDir === undefined ? "" : ` in ${quote(gitDir)}`;
  const check = gitDir === undefined ? "git version" : `git --git-dir ${shellWord(gitDir)} fsck`;
  const hint = `run it again; if it fails the same way, see what ${check} says`;
  return new WsArchiveError("GIT_FAILED", `git ${args[0]} failed${where}: ${problem}`, hint, { cause });
}

function gitMissing(cause: unknown): WsArchiveError {
  return new WsArchiveError("GIT_MISSING", "git was not found on PATH", `install git ${OLDEST} or later`, { cause });
}
