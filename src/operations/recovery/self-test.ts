// `selfTest`: tries on one disk what depends on the system, with a repository, a store and a key of its own.

import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { givenPath, noSuchPath } from "../../call/given.js";
import type { CreateArchiver } from "../../call/perform.js";
import { type Notice, SYSTEM_LIMITS, throwIfAborted, toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { worstOf } from "../../report/finding.js";
import { quote, quoteSome, shellWord } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import { isInMemory } from "../../system/platform/disks.js";
import { isLocked, withFileLock, withFolderLock } from "../../system/platform/lock.js";
import { runProgram } from "../../system/programs.js";
import { foldsNames } from "../../system/same-place.js";
import {
  addWorktree,
  fillWorktree,
  makeTrial,
  observeWorktree,
  removeTrial,
  type Trial,
} from "../../transaction/trial.js";

/** Options of {@link Archiver.selfTest}. */
export interface SelfTestOptions extends CallOptions {
  /** A folder on the disk to try. The default is the current one. Nothing that is in it is touched. */
  folder?: string | undefined;
}

/** One thing that was tried. */
export interface SelfTestCheck {
  /** What was tried. */
  name: "disk" | "round-trip" | "lock" | "writer" | "key-inside" | "clean-up";
  /** After a `problem`, do not archive work that is on this disk. A `warning` names a limit. */
  status: "ok" | "warning" | "problem";
  /** What was found. */
  message: string;
  /** What to do about it. */
  hint?: string | undefined;
}

/** The result of {@link Archiver.selfTest}. */
export interface SelfTestResult extends WithNotices {
  /** The worst of the checks. */
  status: SelfTestCheck["status"];
  /** The folder that was tried. */
  folder: string;
  /** In the order in which they ran. */
  checks: SelfTestCheck[];
}

interface Bench extends Trial {
  /** The throwaway key. */
  identity: string;
  archiver(identity?: string): ReturnType<CreateArchiver>;
}

type Finding = Omit<SelfTestCheck, "name">;

const CHECKS: [SelfTestCheck["name"], (bench: Bench) => Promise<Finding[]>][] = [
  ["disk", describeDisk],
  ["round-trip", tryRoundTrip],
  ["lock", tryLocks],
  ["writer", tryWriter],
  ["key-inside", tryKeyInside],
];

const DISTRUST = "do not archive work that is on this disk, and report this output as a bug";
const LIMITS: string[] = Object.values(SYSTEM_LIMITS);

export async function selfTest(
  context: Context,
  options: SelfTestOptions,
  create: CreateArchiver,
): Promise<SelfTestResult> {
  const { signal } = context;
  const folder = givenPath(options.folder ?? ".");
  if (!fs.exists(folder)) throw noSuchPath(folder, "name a folder on the disk to try");
  const top = join(folder, `.ws-archive-self-test-${randomBytes(4).toString("hex")}`);
  fs.mkdir(top, 0o700);
  const checks: SelfTestCheck[] = [];
  try {
    const [store, identity] = [join(top, "store"), join(top, "key/identity.txt")];
    const archiver: Bench["archiver"] = (key = identity) => create({ store, identity: key, config: false });
    const bench = { ...(await makeTrial(top, signal)), identity, archiver };
    for (const [name, check] of CHECKS) {
      const findings = await check(bench).catch((error) => [problem(toWsArchiveError(error).message)]);
      throwIfAborted(signal);
      checks.push(...findings.map((finding) => ({ name, ...finding })));
    }
  } finally {
    await removeTrial(top).catch((error) => {
      const { message } = toWsArchiveError(error);
      checks.push({ name: "clean-up", status: "warning", message, hint: `remove ${shellWord(top)} by hand` });
    });
  }
  return { status: worstOf(checks), folder, checks, notices: context.notices };
}

async function describeDisk({ top }: Bench): Promise<Finding[]> {
  const names = foldsNames(top) ? "takes names that differ in case for one" : "tells names apart by case";
  return [{ status: "ok", message: `it ${names}${isInMemory(top) ? ", and is in memory" : ""}` }];
}

async function tryRoundTrip(bench: Bench): Promise<Finding[]> {
  const { signal } = bench;
  const path = await addWorktree(bench, "round-trip");
  const lacking = await fillWorktree(bench, path);
  const before = await observeWorktree(bench, path);
  const archived = await bench.archiver().archive({ path, signal });
  if (fs.exists(path)) return [problem("the archive left the worktree in place")];
  const restored = await bench.archiver().unarchive({ workspace: archived.workspaceId, signal });
  const after = await observeWorktree(bench, path);
  const different = [...new Set([...before.keys(), ...after.keys()])].filter(
    (key) => before.get(key) !== after.get(key),
  );
  if (different.length > 0) return [problem(`the restore differs in ${quoteSome(different, 5)}`)];

  const limits = [...archived.notices, ...restored.notices].filter(({ code }) => LIMITS.includes(code));
  const untried = lacking.length > 0 ? [{ message: `this disk has no ${lacking.join(" or ")}` }] : [];
  return [
    { status: "ok", message: "files, modes, times and git state came back as they were" },
    ...[...untried, ...limits].map(({ message }: Pick<Notice, "message">): Finding => ({ status: "warning", message })),
  ];
}

async function tryLocks({ top, signal }: Bench): Promise<Finding[]> {
  const file = join(top, "lock");
  const excludes =
    (await withFileLock(file, signal, () => isLocked(file, signal))) &&
    (await withFolderLock(top, { shared: true, signal }, () => isLocked(top, signal)));
  if (!excludes) return [problem("a lock that is held can be taken a second time")];
  if (await isLocked(top, signal)) return [problem("a lock stays after its holder has let go")];
  return [{ status: "ok", message: "a lock keeps a second holder out, and ends with the first" }];
}

async function tryWriter(bench: Bench): Promise<Finding[]> {
  const path = await addWorktree(bench, "writer");
  const stop = new AbortController();
  const writer = fs.withFile(join(path, "server.log"), "a", (fd) =>
    runProgram("sleep", ["120"], { descriptors: [fd], signal: stop.signal }).catch(() => undefined),
  );
  try {
    return [await expectRefusal(bench, path, "OPEN_FOR_WRITING", "a file that another process has open for writing")];
  } finally {
    stop.abort();
    await writer;
  }
}

async function tryKeyInside(bench: Bench): Promise<Finding[]> {
  const { top, identity } = bench;
  const path = await addWorktree(bench, "keyed");
  if (fs.exists(identity)) fs.writeFile(join(path, "key.txt"), fs.readFile(identity), "wx", 0o600);
  // The key is named by another spelling of its folder: in capitals where that leads there, or else through a link.
  const folder = join(top, "KEYED");
  if (!fs.exists(folder)) fs.symlink("keyed", folder);
  const what = "a key inside the workspace, named by another path";
  return [await expectRefusal(bench, path, "KEY_INSIDE", what, join(folder, "key.txt"))];
}

async function expectRefusal(bench: Bench, path: string, code: string, what: string, key?: string): Promise<Finding> {
  try {
    await bench.archiver(key).archive({ path, signal: bench.signal });
    return problem(`the archive was not stopped by ${what}`);
  } catch (error) {
    if (!(error instanceof WsArchiveError) || error.code !== code) throw error;
    if (!fs.exists(join(path, ".git"))) return problem(`${quote(path)} is gone although its archive was refused`);
    return { status: "ok", message: `an archive is stopped by ${what}` };
  }
}

function problem(message: string): Finding {
  return { status: "problem", message, hint: DISTRUST };
}
