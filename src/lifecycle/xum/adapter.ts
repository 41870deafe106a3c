// xum's snapshot service, on top of the archiver. docs/xum.md shows the wiring.
import { createArchiver, type Notice } from "../../index.js";
import { toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { printable } from "../../report/text.js";
import { requireSupportedPlatform } from "../../system/platform/support.js";
import { tell } from "../host.js";
import { describeError } from "../wording.js";
import { captureForArchive, preflight, release } from "./archive.js";
import { forgetWorkspace, noted, replaceLostKey, sizes, sweepUnknown } from "./housekeeping.js";
import type { Errand, XumJob } from "./job.js";
import { restore } from "./restore.js";
import type { XumAdapter, XumAdapterOptions, XumCall, XumResult } from "./types.js";
import { errorForWindow, noticeForWindow } from "./window.js";

type Given = Partial<XumCall> | undefined;

/** The last call for each workspace that has not ended, by store and id. Every adapter of this process shares it. */
const lastCalls = new Map<string, Promise<unknown>>();

/** What each workspace's capture has said, so that its release does not say it again. */
const saidAtCapture = new Map<string, string[]>();

/**
 * Makes an object that stands in for xum's snapshot service.
 * @throws {@link WsArchiveError} `USAGE` without a `store`, an `identity`, `getWorkspace` or `clearRecord`.
 */
export function createXumAdapter(host: XumAdapterOptions): XumAdapter {
  const { store, identity, passphrase, config = false, getWorkspace, clearRecord } = host ?? {};
  const hasPaths = typeof store === "string" && typeof identity === "string";
  if (!hasPaths || typeof getWorkspace !== "function" || typeof clearRecord !== "function") {
    const hint = "pass all four; the default store and key would not outlive a container";
    throw new WsArchiveError("USAGE", "the adapter needs store, identity, getWorkspace and clearRecord", hint);
  }
  const usual = createArchiver({ store, identity, passphrase, config });

  async function run<T>(
    given: Given,
    action: (errand: Errand) => Promise<T>,
    isRelease = false,
  ): Promise<XumResult<T>> {
    const { workspaceId = "", signal, onProgress, passphrase: typed } = given ?? {};
    const call = { origin: given?.origin ?? "agent", signal, onProgress };
    const notices: Notice[] = [];
    try {
      requireSupportedPlatform();
      const archiver = typed ? createArchiver({ store, identity, config, passphrase: async () => typed }) : usual;
      return { success: true, data: await action({ host, archiver, call, notices }) };
    } catch (cause) {
      const error = toWsArchiveError(cause);
      const shown = errorForWindow(error, workspaceId !== "");
      notices.push(...error.notices);
      if (isRelease) await tell(() => host.onReleaseFailed?.(workspaceId, shown));
      // xum hands the string on to whoever asked, which may be a model.
      const text = call.origin === "user" ? printable(`${shown.message}; ${shown.hint}`) : describeError(shown);
      return { success: false, error: text, code: error.code, paths: error.paths };
    } finally {
      for (const notice of notices) await tell(() => host.onNotice?.(workspaceId, noticeForWindow(notice)));
    }
  }

  function runJob<T>(given: Given, action: (job: XumJob) => Promise<T>, isRelease = false): Promise<XumResult<T>> {
    function start(errand: Errand): Promise<T> {
      const workspaceId = given?.workspaceId;
      if (!given || typeof workspaceId !== "string" || workspaceId === "")
        throw new WsArchiveError("USAGE", "the call has no workspaceId", "pass xum's id for the workspace");
      const key = `${usual.store}\0${workspaceId}`;
      const job = { ...errand, workspaceId, given };
      return inTurn(key, () => action(job).finally(() => dropRepeats(key, action, errand.notices)));
    }
    return run(given, start, isRelease);
  }

  return {
    preflightSnapshotForArchive: (given) => runJob(given, preflight),
    getUnsupportedUntrackedPaths: async () => ({ success: true, data: [] }),
    captureSnapshotForArchive: (given) => runJob(given, captureForArchive),
    restoreSnapshotAfterUnarchive: (given) => runJob(given, restore),
    release: (given) => runJob(given, release, true),
    forget: (given) => runJob(given, forgetWorkspace),

    sizes: (given) => run(given, sizes),
    prune: (given) => run(given, async (it) => noted(it, await it.archiver.prune({ ...given, ...it.call }))),
    sweep: (given) => run(given, (it) => sweepUnknown(it, given?.confirmed)),
    exportKey: (given) => run(given, async (it) => noted(it, await it.archiver.exportKey({ ...given, ...it.call }))),
    importKey: (given) => run(given, async (it) => noted(it, await it.archiver.importKey({ ...given, ...it.call }))),
    replaceLostKey: (given) => run(given, (it) => replaceLostKey(it, given?.to)),
  };
}

function dropRepeats(key: string, action: unknown, notices: Notice[]): void {
  const gist = ({ code, message, paths }: Notice): string =>
    `${code === "key-created" ? "key-not-backed-up" : code} ${paths?.join("\0") ?? message}`;
  const said = saidAtCapture.get(key) ?? [];
  if (action === captureForArchive) saidAtCapture.set(key, notices.map(gist));
  else if (action !== preflight) saidAtCapture.delete(key);
  if (action === release) notices.splice(0, notices.length, ...notices.filter((each) => !said.includes(gist(each))));
}

/** Runs the calls for one workspace in the order in which they came, so that the later one decides the outcome. */
function inTurn<T>(key: string, action: () => Promise<T>): Promise<T> {
  const result = (lastCalls.get(key) ?? Promise.resolve()).then(action);
  const ended: Promise<unknown> = result
    .catch(() => undefined)
    .then(() => lastCalls.get(key) === ended && lastCalls.delete(key));
  lastCalls.set(key, ended);
  return result;
}
