// `pin` and `unpin`: a person's mark that keeps agents away from a workspace, and pruning from its snapshots.
import { join } from "node:path";
import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { pinnedAt } from "../../catalog/names.js";
import { selectWorkspace } from "../../catalog/resolve.js";
import { enclosingCheckout } from "../../git/index.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { folderIdOf, isLive, ownersOf, setCheckout } from "../../store/checkouts.js";
import { isWorkspaceId, newWorkspaceId } from "../../store/layout.js";
import { withSharedStore } from "../../store/locks.js";
import {
  isEmpty,
  readWorkspace,
  readWorkspaces,
  setPinned,
  tidyWorkspace,
  updateWorkspace,
  type Workspace,
} from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { requireSafeRoots } from "../../transaction/places.js";
import { withWorkspace } from "../../transaction/recover.js";

/** Options of {@link Archiver.pin} and {@link Archiver.unpin}. */
export interface PinOptions extends CallOptions {
  /** An id, the path of a checkout (which need never have been archived), or a path that one was archived from. */
  workspace: string;
}

/** The result of {@link Archiver.pin} and {@link Archiver.unpin}. */
export interface PinResult extends WithNotices {
  /** Being already in the state asked for is success. */
  status: "pinned" | "already-pinned" | "unpinned" | "not-pinned";
  /** The workspace's id. Pinning gives a checkout one if it has none; unpinning does not. */
  workspaceId?: string | undefined;
}

export const pin = (context: Context, options: PinOptions): Promise<PinResult> => setPin(context, options, true);
export const unpin = (context: Context, options: PinOptions): Promise<PinResult> => setPin(context, options, false);

async function setPin(context: Context, { workspace: name }: PinOptions, pinned: boolean): Promise<PinResult> {
  const path = givenPath(name);
  const isId = isWorkspaceId(name) && !isEmpty(readWorkspace(context.store, name));
  let ids = [name];
  let changed = false;
  if (!isId && folderIdOf(path) !== undefined) {
    requireTop(context, path);
    context.subject.path = path;
    ids = await workspacesAt(context, path);
    if (ids.length === 0 && pinned) return pinNew(context, path);
  } else if (!isId) {
    ids = [
      (pinnedAt(await readWorkspaces(context.store), path) ?? (await selectWorkspace(context, name)).workspace).id,
    ];
  }
  context.subject.workspaceId = ids[0];
  for (const id of ids) changed = (await change(context, id, pinned)) || changed;
  const status = pinned ? (changed ? "pinned" : "already-pinned") : changed ? "unpinned" : "not-pinned";
  return { status, workspaceId: ids[0], notices: context.notices };
}

function requireTop(context: Context, path: string): void {
  requireSafeRoots(context, [path]);
  const top = fs.exists(join(path, ".git")) ? undefined : enclosingCheckout(path);
  if (top === undefined) return;
  const message = `${quote(path)} is inside the checkout ${quote(top)}`;
  throw new WsArchiveError("INSIDE_CHECKOUT", message, "name the top folder of the checkout", { paths: [path] });
}

/** The workspaces that a folder on disk belongs to, as their first root or a further one. */
async function workspacesAt({ store }: Context, path: string): Promise<string[]> {
  const workspaces = await readWorkspaces(store);
  const hasRoot = ({ checkouts, snapshots }: Workspace): boolean =>
    checkouts
      .filter(isLive)
      .some(({ snapshotId }) => snapshots.some(({ id, paths }) => id === snapshotId && paths.indexOf(path) > 0));
  return [...new Set([...ownersOf(workspaces, path), ...workspaces.filter(hasRoot)])].map(({ id }) => id);
}

function pinNew(context: Context, path: string): Promise<PinResult> {
  const { store } = context;
  const identify = async (): Promise<{ id: string }> => ({
    id: (await workspacesAt(context, path))[0] ?? newWorkspaceId(path),
  });
  return withSharedStore(context, () =>
    withWorkspace(context, { paths: [path], identify }, async (id) => {
      const identity = folderIdOf(path);
      // An archive that was under way has removed it.
      if (identity === undefined) return undefined;
      if (isEmpty(readWorkspace(store, id))) {
        await updateWorkspace(store, id, (record) => setCheckout(record, { path, identity }));
      }
      await setPinned(store, id, true);
      context.subject.workspaceId = id;
      return { status: "pinned" as const, workspaceId: id, notices: context.notices };
    }),
  ).then((result) => result ?? pin(context, { workspace: path }));
}

/** Returns whether the pin was otherwise before. */
function change(context: Context, id: string, pinned: boolean): Promise<boolean> {
  const { store } = context;
  return withSharedStore(context, () =>
    withWorkspace(context, { paths: [], identify: async () => ({ id }) }, async () => {
      if (readWorkspace(store, id).pinned === pinned) return false;
      await setPinned(store, id, pinned);
      tidyWorkspace(store, id);
      return true;
    }),
  );
}
