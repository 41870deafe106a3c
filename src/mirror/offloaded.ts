// Fetching a snapshot back from where it was offloaded to. This is the one use of a remote that an agent can cause.

import type { Context } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";
import { formatBytes, plural, quote, quoteSome, shellWord } from "../report/text.js";
import { snapshotFile } from "../store/layout.js";
import { readOffload } from "../store/markers.js";
import { readWorkspace, readWorkspaces } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isFolder, withRemote } from "./connect.js";
import { fetchSnapshots } from "./fetch.js";
import { stemOf } from "./names.js";
import { listSnapshots } from "./objects.js";

/** Does nothing for a snapshot that is not offloaded. The caller holds the store's lock. */
export async function fetchIfOffloaded(context: Context, workspaceId: string, id: string): Promise<void> {
  const { store, settings } = context;
  if (fs.exists(snapshotFile(store, workspaceId, id)) || !readWorkspace(store, workspaceId).offloaded.includes(id))
    return;
  const what = `snapshot ${id} of ${quote(workspaceId)}`;
  const hint = `name the remote that has it: ws-archive pull ${shellWord(workspaceId)} --remote REMOTE`;
  const url = readOffload(store, workspaceId, id)?.remote ?? settings.remote;
  if (url === undefined) throw new WsArchiveError("DAMAGED", `${what} is offloaded, and its marker is damaged`, hint);
  await withRemote(context, url, async (remote) => {
    const [snapshot] = await listSnapshots(remote, stemOf({ workspaceId, id }));
    if (!snapshot) {
      const message = `${what} was offloaded to ${quote(url)}, and is not there`;
      throw new WsArchiveError(
        "NO_SUCH_SNAPSHOT",
        message,
        `check ${isFolder(url) ? "that its disk is mounted" : "AWS_ENDPOINT_URL"}, or ${hint}`,
      );
    }
    const { faults, bytes } = await fetchSnapshots(context, remote, [snapshot]);
    if (faults.has(snapshot)) throw faults.get(snapshot);
    context.notices.push({ code: "fetched", message: `Fetched ${what} from ${quote(url)}: ${formatBytes(bytes)}.` });
  });
}

export async function fetchThoseOffloaded(
  context: Context,
  snapshots: { file: string; workspaceId?: string | undefined; snapshotId?: string | undefined }[],
): Promise<void> {
  for (const { file, workspaceId, snapshotId } of snapshots) {
    if (workspaceId !== undefined && snapshotId !== undefined && !fs.exists(file))
      await fetchIfOffloaded(context, workspaceId, snapshotId);
  }
}

/** For an operation on the whole store, which would otherwise undo every offload. */
export async function noteOffloadedLeftOut({ store, notices }: Context): Promise<void> {
  const workspaces = (await readWorkspaces(store)).filter(({ offloaded }) => offloaded.length > 0);
  if (workspaces.length === 0) return;
  const count = plural(workspaces.flatMap(({ offloaded }) => offloaded).length, "offloaded snapshot");
  const message = `Not read: ${count} of ${quoteSome(workspaces.map(({ id }) => id))}. Name a workspace to fetch and read its snapshots.`;
  notices.push({ code: "offloaded-not-read", message });
}
