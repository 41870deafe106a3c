// What surrounds every operation: its turn, its origin, typed errors and the log.

import workerSource from "embedded:worker";
import { setMaxListeners } from "node:events";
import { dirname } from "node:path";
import type { KeyOptions } from "../keys/index.js";
import { type Notice, throwIfAborted, toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { isAmong, UNWRITABLE } from "../report/expected.js";
import { quote, quoteSome } from "../report/text.js";
import type { Origin } from "../snapshot/manifest.js";
import { entryWire } from "../snapshot/wire.js";
import { removalNotices } from "../store/removals.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";
import { requireSupportedPlatform } from "../system/platform/support.js";
import { isText } from "../system/shape.js";
import { Pool } from "../system/threads/pool.js";
import { Turns } from "../system/threads/turns.js";
import type { CallOptions, Context, WithNotices } from "./context.js";
import { appendLog, type LogEntry } from "./log.js";
import { COMMON, checkOptions, type Kinds, rejectMisspelt } from "./options.js";
import { requireUser } from "./origin.js";
import type { Settings } from "./settings.js";

/** One row of the table of operations. */
export interface Row<O, R> extends Traits {
  run(context: Context, options: O, createArchiver: CreateArchiver): Promise<R>;
  options: Kinds<O>;
}

interface Traits {
  /** Whether it changes things, or the flag with which it does. It then needs a supported system, and is logged. */
  changes?: true | "fix";
  /** Whether an agent may call it. */
  agents?: true;
  /** Its name in the log, if that is not the method's in kebab case. */
  action?: string;
  /** False if only its parts belong in the log. A dry run never does. */
  logged?: false;
}

/** The archiver's method for a row. */
export type Method<T> =
  T extends Row<infer O, infer R>
    ? object extends O
      ? (options?: O) => Promise<R>
      : (options: O) => Promise<R>
    : never;

/** As much of `createArchiver` as the self-test needs to go through the same door as a user. */
export type CreateArchiver = (options: { store: string; identity: string; config: false }) => {
  archive(options: CallOptions & { path: string }): Promise<WithNotices & { workspaceId: string }>;
  unarchive(options: CallOptions & { workspace: string }): Promise<WithNotices>;
};

export function operation<R, O extends CallOptions = CallOptions>(
  run: Row<O, R>["run"],
  options: Kinds<NoInfer<O>>,
  traits: Traits = {},
): Row<O, R> {
  return { run, options, ...traits };
}

/** Each holds its entries in memory. More at once would only queue for the same threads. */
const MOST_AT_ONCE = 4;

export function createPerformer(settings: Settings, keys: KeyOptions, defaultOrigin: Origin, create: CreateArchiver) {
  const pool = new Pool(workerSource, entryWire);
  const turns = new Turns(MOST_AT_ONCE);
  return async <O, R>(method: string, row: Row<O, R>, given: unknown): Promise<R> => {
    const { action = method.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`) } = row;
    const { onProgress, signal: hostSignal, origin: asked } = checkOptions<CallOptions>(method, COMMON, given);
    const signal = hostSignal ? ownSignal(hostSignal) : undefined;
    // An archiver that was made for an agent stays one.
    const origin = defaultOrigin === "agent" ? "agent" : (asked ?? defaultOrigin);
    const notices: Notice[] = [];
    const context: Context = {
      settings,
      store: settings.store,
      keys: { ...keys, notices },
      origin,
      pool,
      signal,
      onProgress,
      notices,
      subject: {},
    };
    const { dryRun, fix, background, hook } = given as Record<string, unknown>;
    if (hook) context.subject.hook = true;
    const changes = row.changes === "fix" ? fix === true : row.changes === true;
    const logged = changes && !dryRun && row.logged !== false;
    if (changes) requireSupportedPlatform();
    try {
      throwIfAborted(signal);
      if (!row.agents) requireUser(context, `use ${action}`);
      const options = checkOptions<O>(method, row.options, given);
      if (changes) rejectMisspelt(method, row.options, given as object);
      const result = await turns.take(signal, () => pool.use(() => row.run(context, options, create)));
      if (logged) logResult(context, action, result);
      if (origin === "user" && action !== "doctor") await addRemovalNotices(context, result, logged);
      else if (background) await addLeftoversForAgent(context, result);
      return result;
    } catch (cause) {
      const error = closedStore(context, cause) ?? toWsArchiveError(cause);
      error.notices.unshift(...context.notices);
      if (logged || origin === "agent") logError(context, action, error);
      throw error;
    }
  };
}

/** A sandbox shows all but the project as read-only, so advice about disks and owners would lead nowhere. */
function closedStore({ store }: Context, cause: unknown): WsArchiveError | undefined {
  const { code = "", path } = (cause ?? {}) as NodeJS.ErrnoException;
  if (!isAmong(cause, UNWRITABLE) || path === undefined) return undefined;
  if (!isWithin(`${path}`, store) && !isWithin(store, `${path}`)) return undefined;
  const message = `the store ${quote(store)} is ${code === "EROFS" ? "read-only" : "closed to this process"} here`;
  const otherwise = code === "EROFS" ? "mount its disk for writing" : `check who owns ${quote(`${path}`)}`;
  const hint = `in an agent's sandbox, allow writing to that folder, or run this outside the sandbox; otherwise ${otherwise}`;
  return new WsArchiveError("IO", message, hint, { cause, paths: [store] });
}

/** Runs one part of a call, such as one worktree of a sweep, with notices and a line in the log of its own. */
export async function performPart<R>(
  whole: Context,
  action: string,
  part: (context: Context) => Promise<R>,
): Promise<R> {
  const context: Context = { ...whole, notices: [], subject: {} };
  try {
    const result = await part(context);
    logResult(context, action, result);
    return result;
  } catch (cause) {
    const error = toWsArchiveError(cause);
    error.notices.unshift(...context.notices);
    logError(context, action, error);
    throw error;
  }
}

/** A removal in the background has nobody to tell what it left, so the next call does. */
async function addRemovalNotices(context: Context, result: unknown, mayChange: boolean): Promise<void> {
  const { notices } = (result ?? {}) as Partial<WithNotices>;
  // The operation is done, and stays a success if the store cannot be read now.
  notices?.push(...(await removalNotices(context, notices, mayChange).catch(() => [])));
}

/** An agent that uses the background hears only of the folder around its workspace, and a person is still told. */
async function addLeftoversForAgent(context: Context, result: unknown): Promise<void> {
  const { notices, path } = result as WithNotices & { path: string };
  for (const { code, paths: all = [] } of await removalNotices(context, notices, false).catch(() => [])) {
    const paths = all.filter((left) => dirname(left) === dirname(path));
    const message = `An earlier removal left files that no snapshot may have in ${quoteSome(paths)}. A person should look through them.`;
    if (code === "leftovers" && paths.length > 0) notices.push({ code, message, paths });
  }
}

/** Many steps of many calls listen to a host's one signal, and Node prints a warning at the eleventh listener. */
function ownSignal(given: AbortSignal): AbortSignal {
  const signal = AbortSignal.any([given]);
  setMaxListeners(Number.POSITIVE_INFINITY, signal);
  return signal;
}

function logResult(context: Context, action: string, result: unknown): void {
  const status = (result as { status?: unknown } | undefined)?.status;
  log(context, { action, outcome: isText(status) ? status : "done" });
}

function logError(context: Context, action: string, { kind, code }: WsArchiveError): void {
  // With the store inside the workspace, the line would change what was just refused.
  if (code !== "STORE_INSIDE") log(context, { action, outcome: kind === "refused" ? "refused" : "failed", code });
}

function log({ store, origin, subject }: Context, entry: Pick<LogEntry, "action" | "outcome" | "code">): void {
  try {
    // A person's slip makes no store, but what an agent tried is always worth a line.
    if (origin === "agent") fs.mkdirs(store, 0o700);
    const workspaceId = isText(subject.workspaceId) ? subject.workspaceId.slice(0, 240) : undefined;
    appendLog(store, { time: new Date().toISOString(), origin, ...entry, ...subject, workspaceId });
  } catch {
    // A full disk must not turn a finished operation into a failed one.
  }
}
