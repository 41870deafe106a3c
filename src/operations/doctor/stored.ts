// The doctor's checks of what the store holds, and the mending of its shared layers.

import type { Context } from "../../call/context.js";
import { toWsArchiveError } from "../../report/errors.js";
import { isAmong, KEYLESS } from "../../report/expected.js";
import type { Finding } from "../../report/finding.js";
import { plural, quote, quoteSome, shellWord } from "../../report/text.js";
import type { Stored } from "../../retention/repack/census.js";
import { findDamagedLayers, mendLayers } from "../../retention/repack/mend.js";
import type { LayerChecks } from "../../snapshot/verify.js";
import { listJournals } from "../../store/journal.js";
import { layerFile, listLayerIds, snapshotFile } from "../../store/layout.js";
import { withExclusiveStore, withSharedStore } from "../../store/locks.js";
import { localSnapshotsOf, readWorkspaces, type Workspace } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { filterPaced } from "../../system/threads/pace.js";

export async function checkSnapshots({ store }: Context): Promise<Finding[]> {
  const underWay = listJournals(store).map(({ snapshotId }) => snapshotId);
  const findings = (await readWorkspaces(store)).flatMap(({ id, missing }) =>
    missing
      .filter((record) => !underWay.includes(record.id))
      .map((record): Finding => {
        const forget = `ws-archive forget ${shellWord(id)} --snapshot ${record.id}`;
        return {
          status: "warning",
          message: `the file of snapshot ${record.id} of ${quote(id)} is missing`,
          hint: `put it back, or free its layers and its ref with ${forget}`,
          paths: [snapshotFile(store, id, record.id)],
        };
      }),
  );
  return findings.length > 0 ? findings : [{ status: "ok", message: "every recorded snapshot is there" }];
}

/** Only with `fix` are the layers read. */
export async function checkLayers(context: Context, fix: boolean): Promise<Finding[]> {
  const { store } = context;
  const missingOf = (workspace: Workspace): string[] =>
    localSnapshotsOf(workspace)
      .flatMap(({ layers }) => layers.map((id) => layerFile(store, id)))
      .filter((file) => !fs.exists(file));
  const lacking = await filterPaced(await readWorkspaces(store), (workspace) => missingOf(workspace).length > 0);
  const paths = [...new Set(lacking.flatMap(missingOf))];
  const message = `shared layers that ${quoteSome(lacking.map(({ id }) => id))} need are missing`;
  const hint = "put the file back, or run ws-archive doctor --fix, which looks for the content elsewhere";
  const unread: Finding =
    paths.length > 0
      ? { status: "problem", message, hint, paths }
      : { status: "ok", message: "no shared layer is missing" };
  if (!fix || paths.length + listLayerIds(store).length === 0) return [unread];
  try {
    return await mend(context);
  } catch (error) {
    if (!isAmong(error, KEYLESS)) throw error;
    const { message, hint } = toWsArchiveError(error);
    return [unread, { status: "warning", message: `the shared layers were not read: ${message}`, hint }];
  }
}

async function mend(context: Context): Promise<Finding[]> {
  const checks: LayerChecks = new Map();
  // Reading takes long, and need not hold up archives.
  const damaged = await withSharedStore(context, () => findDamagedLayers(context, checks));
  if (damaged.length === 0) return [{ status: "ok", message: "every shared layer reads back" }];
  // What was learnt before the exclusive lock is not relied on under it.
  const { mended, unmended } = await withExclusiveStore(context, () => mendLayers(context, damaged, new Map()));
  const about = (snapshots: Stored[]): string =>
    `${plural(snapshots.length, "snapshot")} of ${quoteSome([...new Set(snapshots.map(({ workspaceId }) => workspaceId))])}`;
  const paths = damaged.map((id) => layerFile(context.store, id));
  const left = paths.filter(fs.exists);
  const findings: Finding[] = [];
  if (mended.length > 0)
    findings.push({ status: "fixed", message: `mended the shared layers of ${about(mended)}`, paths });
  if (unmended.length > 0) {
    const message = `a damaged or missing shared layer costs files of ${about(unmended)}, and they are nowhere else`;
    const hint =
      "archive a checkout with the same packages and run this again; ws-unarchive --partial gives all the rest";
    findings.push({ status: "problem", message, hint, paths });
  } else if (left.length > 0) {
    const message = `a damaged shared layer stays, for a snapshot that is missing, unreadable or in use`;
    findings.push({ status: "warning", message, hint: "ws-archive verify names it", paths: left });
  }
  return findings.length > 0
    ? findings
    : [{ status: "fixed", message: "no snapshot needs a damaged layer now", paths }];
}
