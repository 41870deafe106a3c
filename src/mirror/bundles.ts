// A snapshot goes to a remote together with its layers, or not at all.
import { setImmediate as nextTurn } from "node:timers/promises";
import { createKeyring } from "../keys/keyring.js";
import { WsArchiveError } from "../report/errors.js";
import { withArchiveFile } from "../snapshot/archive-file.js";
import { layerFile, snapshotFile } from "../store/layout.js";
import { localSnapshotIdsOf, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { forEachAtOnce } from "../system/threads/work.js";
import { requireManifestOf } from "./checks.js";
import { type LocalFile, localFile } from "./names.js";
import { isLayerForSameKeys } from "./readers.js";
import { localFault, type Sending } from "./send.js";

/** A snapshot's file and those of its layers. */
export interface Bundle {
  workspaceId: string;
  file: LocalFile;
  layers: LocalFile[];
}

export function bundleFilesOf({ file, layers }: Bundle): LocalFile[] {
  return [file, ...layers];
}

/** The workspaces' local snapshots that are fit to go up. Why the others are not is added to `faults`. */
export async function gatherBundles(
  sending: Sending,
  workspaces: Workspace[],
  faults: WsArchiveError[],
): Promise<Bundle[]> {
  const { context } = sending;
  const wanted = workspaces.flatMap((workspace) => localSnapshotIdsOf(workspace).map((id) => ({ workspace, id })));
  const bundles = wanted.map((): Bundle | undefined => undefined);
  await forEachAtOnce(context, wanted.entries(), async ([index, { workspace, id }]) => {
    const path = snapshotFile(context.store, workspace.id, id);
    await nextTurn();
    try {
      bundles[index] = await bundleOf(sending, workspace, id);
    } catch (error) {
      // An archive that is running may take its snapshot back.
      if (fs.exists(path)) faults.push(localFault(error, path));
    }
  });
  return bundles.filter((bundle) => bundle !== undefined);
}

async function bundleOf(
  { context, present, keyring, verify }: Sending,
  workspace: Workspace,
  id: string,
): Promise<Bundle> {
  const { store } = context;
  const file = localFile({ workspaceId: workspace.id, id }, snapshotFile(store, workspace.id, id));
  const isNew = !present.has(file.name);
  let layerIds = workspace.snapshots.find((record) => record.id === id)?.layers;
  if (layerIds === undefined || (keyring && (isNew || verify))) {
    const { open } = keyring ?? createKeyring(context.keys);
    layerIds = await withArchiveFile(
      file.path,
      open,
      context,
      async ({ manifest }) => requireManifestOf(manifest, file).layers,
    );
  }
  const layers: LocalFile[] = [];
  for (const layerId of layerIds) {
    const path = layerFile(store, layerId);
    const needs = `the snapshot needs the shared layer ${layerId}`;
    if (!fs.exists(path)) throw new WsArchiveError("DAMAGED", `${needs}, which is missing`, "pull it");
    const layer = localFile({ id: layerId }, path);
    if (isNew && !(await isLayerForSameKeys(context, keyring, file, layer))) {
      const hint = "give all files the same keys with ws-archive key rotate, then push";
      throw new WsArchiveError("KEY_MISMATCH", `${needs}, which is not for all of its keys`, hint);
    }
    layers.push(layer);
  }
  return { workspaceId: workspace.id, file, layers };
}
