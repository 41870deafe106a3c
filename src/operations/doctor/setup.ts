// The doctor's checks of the machine, the key and the store. None of them changes anything.
import type { Context } from "../../call/context.js";
import { readLog } from "../../call/log.js";
import { withSnapshot } from "../../call/open.js";
import { requireGit } from "../../git/index.js";
import { findKeyFile } from "../../keys/file.js";
import { backupNotice, keyForWriting, pendingNotices } from "../../keys/index.js";
import type { Notice } from "../../report/errors.js";
import type { Finding } from "../../report/finding.js";
import { formatBytes, plural, quote, shellWord } from "../../report/text.js";
import { hasNativeZstd } from "../../snapshot/zstd.js";
import { hasSnapshots, snapshotFile } from "../../store/layout.js";
import { localSnapshotsOf, readWorkspaces, snapshotIdsOf } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { isInMemory } from "../../system/platform/disks.js";
import { isLocked } from "../../system/platform/lock.js";
import { listHolds } from "../../system/platform/processes.js";
import { requireSupportedPlatform } from "../../system/platform/support.js";
import { canUseXattrs } from "../../system/platform/xattrs.js";

/** About what the snapshot of one workspace with its dependencies takes. */
const LOW_SPACE = 500e6;
const OTHERS_MAY_ENTER = 0o077n;

export async function checkGit({ signal }: Context): Promise<Finding[]> {
  return [{ status: "ok", message: `git ${await requireGit(signal)}` }];
}

export async function checkLocking({ store, signal }: Context): Promise<Finding[]> {
  requireSupportedPlatform();
  await isLocked(fs.nearestExisting(store), signal);
  return [{ status: "ok", message: "locks work on the store's disk" }];
}

export async function checkWriters({ signal }: Context): Promise<Finding[]> {
  if (await listHolds(signal)) {
    const whose = process.geteuid?.() === 0 ? "every visible process" : "this user's processes";
    return [{ status: "ok", message: `files that are open for writing are looked for in ${whose}` }];
  }
  const message = "files that are open for writing cannot be looked for: this system has neither /proc nor lsof";
  return [{ status: "warning", message, hint: "install lsof, or stop what runs in a workspace before archiving it" }];
}

export async function checkAddons(): Promise<Finding[]> {
  const hint = "install ws-archive again with its optional dependencies";
  const missing = [
    ...(canUseXattrs() ? [] : ["@napi-rs/xattr is missing: extended attributes and ACLs are not saved"]),
    ...(hasNativeZstd() ? [] : ["@toondepauw/node-zstd is missing: compression is slower"]),
  ];
  if (missing.length === 0) return [{ status: "ok", message: "extended attributes and native zstd are available" }];
  return missing.map((message) => ({ status: "warning", message, hint }));
}

/** It asks for no passphrase. */
export async function checkKey(context: Context): Promise<Finding[]> {
  const { store } = context;
  const keys = { identity: context.keys.identity };
  const [name, paths] = [quote(keys.identity), [keys.identity]];
  const { keyring } = await keyForWriting(keys, { storeHasSnapshots: () => hasSnapshots(store), dryRun: true });
  if (!findKeyFile(keys.identity)) return [{ status: "ok", message: `none yet; the first archive makes ${name}` }];
  const state = keyring.locked ? "has a passphrase, so it was not tried" : await tryKey(context);
  const findings: Finding[] = [{ status: "ok", message: `${name} ${state}`, paths }];
  if (fs.stat(keys.identity).mode & OTHERS_MAY_ENTER) {
    const hint = `run chmod 600 ${shellWord(keys.identity)}`;
    findings.push({ status: "warning", message: `the mode of ${name} lets other users in`, hint, paths });
  }
  findings.push(...ifInMemory(keys.identity, "--identity"));
  const notices: Notice[] = [backupNotice(keys) ?? [], pendingNotices(keys, store)].flat();
  return findings.concat(notices.map(({ message, paths }) => ({ status: "warning", message, paths })));
}

async function tryKey(context: Context): Promise<string> {
  const newest = (await readWorkspaces(context.store))
    .flatMap((workspace) => localSnapshotsOf(workspace).map((snapshot) => ({ id: workspace.id, snapshot })))
    .sort((a, b) => Date.parse(a.snapshot.createdAt) - Date.parse(b.snapshot.createdAt))
    .at(-1);
  if (!newest) return "is a valid key";
  await withSnapshot(context, snapshotFile(context.store, newest.id, newest.snapshot.id), async () => undefined);
  return "opens the newest snapshot";
}

export async function checkStore({ store }: Context): Promise<Finding[]> {
  const [name, paths] = [quote(store), [store]];
  const folder = fs.nearestExisting(store);
  if (!fs.isWritableFolder(folder)) {
    const message = `${quote(folder)} is not a folder that you can write to`;
    return [{ status: "problem", message, hint: "make it one, or choose another store with --store", paths: [folder] }];
  }
  if (folder !== store) return [{ status: "ok", message: `none yet; the first archive makes ${name}` }];

  const workspaces = await readWorkspaces(store);
  const count = workspaces.reduce((sum, workspace) => sum + snapshotIdsOf(workspace).length, 0);
  const holds = `${plural(count, "snapshot")} of ${plural(workspaces.length, "workspace")}`;
  const findings: Finding[] = [{ status: "ok", message: `${name} holds ${holds}`, paths }];
  if (fs.stat(store).mode & OTHERS_MAY_ENTER) {
    const message = `the mode of ${name} lets other users in, and its records hold paths and branch names`;
    findings.push({ status: "warning", message, hint: `run chmod 700 ${shellWord(store)}`, paths });
  }
  return [...findings, ...ifInMemory(store, "--store")];
}

function ifInMemory(path: string, flag: string): Finding[] {
  const message = `${quote(path)} is on a file system in memory, and is lost at the next restart`;
  const hint = `move it to a disk, and name it with ${flag}`;
  return isInMemory(path) ? [{ status: "warning", message, hint, paths: [path] }] : [];
}

export async function checkSpace({ store }: Context): Promise<Finding[]> {
  const free = fs.freeSpace(store);
  if (!Number.isFinite(free)) return [{ status: "ok", message: "the store's disk does not state its size" }];
  const message = `${formatBytes(free)} free on the store's disk`;
  if (free >= LOW_SPACE) return [{ status: "ok", message }];
  const hint = "free space with ws-archive prune, or choose another disk with --store";
  return [{ status: "warning", message, hint }];
}

/** A client that skips its hooks says nothing, so this is how a person learns whether they run. */
export async function checkHooks({ store }: Context): Promise<Finding[]> {
  const last = (await readLog(store)).findLast(({ hook }) => hook);
  if (!last) return [{ status: "ok", message: "no hook has run in a checkout; ws-archive setup CLIENT installs them" }];
  const ran = `a hook last ran at ${last.time.replace(/T(.{5}).*/, " $1 UTC")}${last.path ? `, in ${quote(last.path)}` : ""}`;
  if (last.code === undefined) return [{ status: "ok", message: ran }];
  const hint = `ws-archive checkpoint ${shellWord(last.path ?? ".")} says why, if the cause is still there`;
  return [{ status: "warning", message: `${ran}, and ended with ${last.code}`, hint }];
}
