// `pull`: fetches the snapshots of a remote that the store lacks.

import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { fetchLacking, noteDivergence } from "../../catalog/pull.js";
import { findInRemote } from "../../catalog/survey.js";
import { throwFaults } from "../../mirror/checks.js";
import { chooseRemote, withRemote } from "../../mirror/connect.js";
import type { Fetched } from "../../mirror/fetch.js";
import { snapshotsOf } from "../../mirror/names.js";
import { listSnapshots } from "../../mirror/objects.js";
import type { RemoteChoice } from "../../mirror/remote.js";
import { plural, quote, quoteSome } from "../../report/text.js";
import { readWorkspace } from "../../store/records.js";
import { eachPaced } from "../../system/threads/pace.js";

/** Options of {@link Archiver.pull}. */
export interface PullOptions extends CallOptions {
  /** An id, or the path that it was archived from: pull only this workspace. */
  workspace?: string | undefined;
  /** `s3://BUCKET/PREFIX` or a folder. The default is the config file's. */
  remote?: RemoteChoice | undefined;
}

/** The result of {@link Archiver.pull}. */
export interface PullResult extends WithNotices {
  /** `up-to-date` means that nothing had to be fetched. */
  status: "pulled" | "up-to-date";
  /** The remote's URL. */
  remote: string;
  /** The remote's snapshots that the store now holds, and whether this call fetched each. */
  snapshots: { workspaceId: string; snapshotId: string; downloaded: boolean }[];
  /** How many shared layers were fetched. */
  downloadedLayers: number;
  /** The size of all that entered the store. */
  downloadedBytes: number;
}

export function pull(context: Context, { workspace: name, remote: given }: PullOptions): Promise<PullResult> {
  const { notices } = context;
  const url = chooseRemote(context, given);
  return withRemote(context, url, async (remote) => {
    const found = name === undefined ? undefined : (await findInRemote(context, remote, name)).workspace;
    context.subject.workspaceId = found?.id;
    const held = found?.held ?? (await listSnapshots(remote, snapshotsOf()));
    const fetched = await fetchLacking(context, remote, held);
    const snapshots = held
      .filter((snapshot) => !fetched.faults.has(snapshot))
      .map((snapshot) => ({
        workspaceId: snapshot.workspaceId,
        snapshotId: snapshot.id,
        downloaded: fetched.snapshots.get(snapshot) ?? false,
      }));
    const changed = new Set([...fetched.snapshots.keys()].map(({ workspaceId }) => workspaceId));
    await eachPaced(changed, (id) => noteDivergence(context, readWorkspace(context.store, id)));
    // A prefix that a team shares holds snapshots for other keys, which is no failure.
    if (name === undefined && snapshots.length > 0) passOverForeign(context, fetched);
    const done = `The store has ${plural(snapshots.length, "other snapshot")} from ${quote(url)}.`;
    throwFaults(context, fetched.faults.values(), snapshots.length > 0 ? done : undefined);
    const { layers: downloadedLayers, bytes: downloadedBytes } = fetched;
    const status = downloadedBytes > 0 ? "pulled" : "up-to-date";
    return { status, remote: url, snapshots, downloadedLayers, downloadedBytes, notices };
  });
}

function passOverForeign({ notices }: Context, { faults }: Fetched): void {
  const foreign = [...faults].filter(([, fault]) => fault.code === "KEY_MISMATCH").map(([snapshot]) => snapshot);
  if (foreign.length === 0) return;
  for (const snapshot of foreign) faults.delete(snapshot);
  const ids = [...new Set(foreign.map(({ workspaceId }) => workspaceId))];
  const message = `Not pulled, because this key does not open them: ${plural(foreign.length, "snapshot")} of ${quoteSome(ids)}.`;
  notices.push({ code: "other-keys", message });
}
