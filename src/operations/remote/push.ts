// `push`: copies snapshots to a remote, each after the layers that it needs. offload.ts frees the local copies.

import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { noSuchWorkspace } from "../../catalog/names.js";
import { repairRecords } from "../../catalog/repair.js";
import { noteOthers, selectWorkspace } from "../../catalog/resolve.js";
import { findKeyFile } from "../../keys/file.js";
import { backupNotice } from "../../keys/index.js";
import { createKeyring, type FullKeyring } from "../../keys/keyring.js";
import { type Bundle, bundleFilesOf, gatherBundles } from "../../mirror/bundles.js";
import { throwFaults } from "../../mirror/checks.js";
import { chooseRemote, isFolderUrl, withRemote } from "../../mirror/connect.js";
import { noteCopies } from "../../mirror/copies.js";
import { requireLastingFolder } from "../../mirror/folder.js";
import { LAYERS, type LocalFile, snapshotsOf } from "../../mirror/names.js";
import { checkOffloaded } from "../../mirror/offloaded.js";
import { requireKeyElsewhere, requireSettledKeys } from "../../mirror/readers.js";
import type { Remote, RemoteChoice } from "../../mirror/remote.js";
import { type Sending, sendFiles } from "../../mirror/send.js";
import type { WsArchiveError } from "../../report/errors.js";
import { plural, quote } from "../../report/text.js";
import { offload } from "../../retention/offload.js";
import { withSharedStore } from "../../store/locks.js";
import type { Workspace } from "../../store/records.js";
import { totalSize } from "../../store/sizes.js";
import * as fs from "../../system/fs.js";
import { addTo } from "../../system/lists.js";
import { eachPaced } from "../../system/threads/pace.js";

/** Options of {@link Archiver.push}. */
export interface PushOptions extends CallOptions {
  /** An id or a path: push only this workspace. */
  workspace?: string | undefined;
  /** `s3://BUCKET/PREFIX` or a folder. The default is the config file's. */
  remote?: RemoteChoice | undefined;
  /** Read every remote copy back, those of offloaded snapshots too, and send again those that differ. */
  verify?: boolean | undefined;
  /** Compare the local copies with the remote, and then delete them. Whatever needs one later fetches it. */
  offload?: boolean | undefined;
}

/** A snapshot that the remote now holds, with its layers. */
export interface PushedSnapshot {
  /** Its workspace's id. */
  workspaceId: string;
  /** Its own id. */
  snapshotId: string;
  /** Its object. */
  url: string;
  /** Whether this call sent it. */
  uploaded: boolean;
  /** Whether this call deleted the local copy. */
  offloaded: boolean;
}

/** The result of {@link Archiver.push}. */
export interface PushResult extends WithNotices {
  /** `up-to-date` means that nothing had to be sent or freed. */
  status: "pushed" | "offloaded" | "up-to-date";
  /** The remote's URL. */
  remote: string;
  /** Those that had been offloaded before are not among them. */
  snapshots: PushedSnapshot[];
  /** How many shared layers were sent. */
  uploadedLayers: number;
  /** The size of all that was sent. */
  uploadedBytes: number;
  /** The size of the local files that were deleted. */
  freedBytes: number;
  /** With `verify`, how many snapshots that had been offloaded before were downloaded and found whole. */
  verifiedOffloaded: number;
}

export async function push(context: Context, options: PushOptions): Promise<PushResult> {
  const { workspace: name, offload: frees } = options;
  const url = chooseRemote(context, options.remote);
  const nothing = { snapshots: [], uploadedLayers: 0, uploadedBytes: 0, freedBytes: 0, verifiedOffloaded: 0 };
  const result: PushResult = { status: "up-to-date", remote: url, ...nothing, notices: context.notices };
  if (!fs.exists(context.store)) {
    if (name !== undefined) throw noSuchWorkspace(name, []);
    await withRemote(context, url, (remote) => remote.list(LAYERS), true);
    return result;
  }
  if (frees) requireKeyElsewhere(context, []);
  if (frees && isFolderUrl(url)) requireLastingFolder(url, context.store);
  const faults: WsArchiveError[] = [];
  const pushed = await withSharedStore(context, () =>
    withRemote(context, url, (remote) => pushBundles(context, remote, options, result, faults), true),
  );
  if (result.uploadedBytes > 0) result.status = "pushed";
  if (frees && pushed.length > 0) {
    const { freed, bytes } = await withRemote(context, url, (remote) => offload(context, remote, pushed));
    for (const [index, snapshot] of result.snapshots.entries()) snapshot.offloaded = freed.has(pushed[index] as Bundle);
    result.freedBytes = bytes;
    if (freed.size > 0) result.status = "offloaded";
  }
  const unsafe = pushed.length > 0 && backupNotice(context.keys);
  if (unsafe) context.notices.push(unsafe);
  const done = `${plural(pushed.length, "other snapshot")} went through, to ${quote(url)}.`;
  throwFaults(context, faults, pushed.length > 0 ? done : undefined);
  return result;
}

/** Fills in `result` and `faults`, and returns the bundles that the remote now holds, in the result's order. */
async function pushBundles(
  context: Context,
  remote: Remote,
  options: PushOptions,
  result: PushResult,
  faults: WsArchiveError[],
): Promise<Bundle[]> {
  requireSettledKeys(context);
  const workspaces = await chooseWorkspaces(context, options.workspace);
  const only = options.workspace === undefined ? undefined : workspaces[0]?.id;
  const listed = await remote.list(snapshotsOf(only));
  const objects = [...listed, ...(await remote.list(LAYERS))].filter(({ placeholder }) => placeholder === undefined);
  const frees = Boolean(options.offload);
  const verify = options.verify || frees;
  const present = new Map(objects.map(({ name, size }) => [name, size]));
  const keyring = keyringFor(context, verify);
  const sending: Sending = {
    context,
    remote,
    present,
    keyring,
    verify,
    frees,
    layers: new Map(),
    sent: new Set(),
    faults: new Map(),
  };
  const bundles = await gatherBundles(sending, workspaces, faults);
  if (frees) requireKeyElsewhere(context, bundles.flatMap(bundleFilesOf));

  const isSound = ({ name }: LocalFile): boolean => !sending.faults.has(name);
  const layers = [...new Map(bundles.flatMap((bundle) => bundle.layers).map((layer) => [layer.id, layer])).values()];
  await sendFiles(sending, layers);
  const ready = bundles.filter((bundle) => bundle.layers.every(isSound));
  const files = ready.map(({ file }) => file);
  await sendFiles(sending, files);
  for (const fault of sending.faults.values()) faults.push(fault);

  const pushed = ready.filter(({ file }) => isSound(file));
  const wasSent = ({ name }: LocalFile): boolean => sending.sent.has(name);
  const urlOf = ({ name }: LocalFile): string => remote.url + name;
  const copies = new Map<string, string[]>();
  await eachPaced(pushed, (bundle) => {
    const { workspaceId, file } = bundle;
    for (const one of bundleFilesOf(bundle)) addTo(copies, workspaceId, urlOf(one));
    const uploaded = wasSent(file);
    result.snapshots.push({ workspaceId, snapshotId: file.id, url: urlOf(file), uploaded, offloaded: false });
  });
  await noteCopies(context, copies);
  result.uploadedLayers = layers.filter(wasSent).length;
  result.uploadedBytes = totalSize([...layers, ...files].filter(wasSent));
  // An offload does not download again all that earlier ones freed.
  const reads = options.verify === true;
  result.verifiedOffloaded = await checkOffloaded(context, remote, workspaces, { listed, reads, faults });
  return pushed;
}

async function chooseWorkspaces(context: Context, name: string | undefined): Promise<Workspace[]> {
  const all = await repairRecords(context);
  if (name === undefined) return all;
  const { workspace, others } = await selectWorkspace(context, name);
  context.subject.workspaceId = workspace.id;
  noteOthers(context, { others });
  return [all.find(({ id }) => id === workspace.id) ?? workspace];
}

/** Like archiving, a plain push asks for no passphrase. */
function keyringFor({ keys }: Context, verify: boolean): FullKeyring | undefined {
  const isAtHand = (): boolean => findKeyFile(keys.identity) !== undefined && !createKeyring(keys).locked;
  return verify || isAtHand() ? createKeyring(keys) : undefined;
}
