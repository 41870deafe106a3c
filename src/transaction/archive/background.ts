// The end of a removal in a detached process. It touches only the hidden siblings, and holds no lock but that of its
// own journal, so that the path, the branch and the workspace are free at once.

import { spawn } from "node:child_process";
import { dirname, join } from "node:path";
import type { Context } from "../../call/context.js";
import type { Keyring } from "../../keys/index.js";
import { readEntries, withArchiveFile } from "../../snapshot/archive-file.js";
import {
  type ArchiveJournal,
  clearRemoval,
  fileOfJournal,
  type RemovalJournal,
  writeJournal,
} from "../../store/journal.js";
import { snapshotFile } from "../../store/layout.js";
import { leaveReport } from "../../store/removals.js";
import { addonBase } from "../../system/addons.js";
import * as fs from "../../system/fs.js";
import { withFolderLock } from "../../system/platform/lock.js";
import type { Work } from "../../system/threads/work.js";
import { hiddenRoots } from "../../tree/hidden.js";
import { removeAreas } from "../../tree/remove.js";

/** What the detached process is told, through a pipe. */
export interface Handover {
  store: string;
  journal: RemovalJournal;
  /** It opens this one snapshot, so the process needs neither the key file nor its passphrase. */
  fileKey: string;
  /** See `Baseline`. */
  settledBefore: number;
}

/** Returns whether a process has taken over. The caller's journal says `releasing`, and stays until this returns. */
export async function handOver(
  context: Context,
  { token, workspaceId, snapshotId, origin, paths }: ArchiveJournal,
  keyring: Keyring,
  settledBefore: number,
): Promise<boolean> {
  const { store } = context;
  let fileKey = "";
  async function unwrap(header: Uint8Array): Promise<Uint8Array> {
    const key = await keyring.open(header);
    fileKey = Buffer.from(key).toString("hex");
    return key;
  }
  await withArchiveFile(snapshotFile(store, workspaceId, snapshotId), unwrap, context, async () => undefined);
  const journal: RemovalJournal = { phase: "clearing", token, workspaceId, snapshotId, origin, paths };
  await writeJournal(store, journal);
  const handover: Handover = { store, journal, fileKey, settledBefore };
  // The process inherits the lock, so nobody takes it for dead while it starts.
  const started = await withFolderLock(fileOfJournal(store, journal), {}, (lock) =>
    startDetached("remover.cjs", JSON.stringify(handover), lock),
  );
  if (!started) clearRemoval(store, journal);
  return started;
}

/** The snapshot was read back and compared a moment ago, so its entry list is all that is read of it here. */
export async function removeHandedOver(work: Work, handover: Handover): Promise<void> {
  const { store, journal, fileKey, settledBefore } = handover;
  const file = snapshotFile(store, journal.workspaceId, journal.snapshotId);
  const unwrap = async (): Promise<Uint8Array> => Buffer.from(fileKey, "hex");
  const entries = await withArchiveFile(file, unwrap, work, (opened) => readEntries(opened, work));
  const roots = hiddenRoots(journal.paths, "archive", journal.token);
  await removeAreas(work, roots, entries, settledBefore);
  const left = roots.map(({ location }) => location).filter(fs.exists);
  if (left.length > 0) leaveReport(store, journal, left);
  clearRemoval(store, journal);
}

/**
 * Starts the bundle of that name beside this one, with `input` on its stdin and `descriptor` left open for it. False if
 * it could not be started, as when a host has copied the library into a bundle of its own.
 */
function startDetached(name: string, input: string, descriptor: number): Promise<boolean> {
  const script = join(dirname(addonBase()), name);
  // An Electron app may be built to ignore ELECTRON_RUN_AS_NODE, and would then start a second time.
  const isApp = process.versions.electron !== undefined && !process.env.ELECTRON_RUN_AS_NODE;
  if (isApp || !fs.exists(script)) return Promise.resolve(false);
  return new Promise((resolve) => {
    const child = spawn(process.execPath, [script], {
      cwd: "/",
      detached: true,
      env: { ELECTRON_RUN_AS_NODE: "1" },
      stdio: ["pipe", "ignore", "ignore", descriptor],
    });
    child.on("error", () => resolve(false));
    child.stdin?.on("error", () => resolve(false));
    child.on("spawn", () => child.stdin?.end(input, (error?: Error | null) => resolve(!error)));
    child.unref();
  });
}
