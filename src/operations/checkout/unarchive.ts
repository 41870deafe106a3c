import type { CallOptions, Context } from "../../call/context.js";
import { requireUser } from "../../call/origin.js";
import { pullOne } from "../../catalog/pull.js";
import { findStateDir } from "../../git/patches/read.js";
import type { RemoteChoice } from "../../mirror/remote.js";
import { WsArchiveError } from "../../report/errors.js";
import { restorePatchFolder } from "../../transaction/restore/patches.js";
import { parsePathMap } from "../../transaction/restore/places.js";
import type { UnarchiveResult } from "../../transaction/restore/result.js";
import { asPath, restoreWorkspace } from "../../transaction/restore/workspace.js";

export type { UnarchiveResult };

/** Options of {@link Archiver.unarchive}. An agent may give only `workspace`, `expectedPath` and `acceptChanged`. */
export interface UnarchiveOptions extends CallOptions {
  /** An id, the path that it was archived from, a snapshot file, or xum's `archive-state` folder. */
  workspace: string;
  /** A snapshot's id or a prefix of it. The default is the state that the checkout last had. */
  snapshot?: string | undefined;
  /** Restore here instead. Each checkout of a workspace of several becomes a folder in it. */
  to?: string | undefined;
  /** The repository to attach to, if it has moved. */
  repo?: string | undefined;
  /** Old folders and their new places, for the paths of checkouts and repositories. The innermost that fits decides. */
  map?: Record<string, string> | undefined;
  /** Restore the files and leave git alone. */
  filesOnly?: boolean | undefined;
  /**
   * Take a checkpoint of the checkout that is there, and then make it equal to the snapshot. With `to`, that names the checkout.
   */
  inPlace?: boolean | undefined;
  /** Say what would be done, and change nothing. */
  dryRun?: boolean | undefined;
  /** Look the workspace up in this remote, and fetch the snapshot. `true` means the config file's remote. */
  remote?: RemoteChoice | undefined;
  /**
   * Where a host believes the checkout to be. It redirects nothing: if the checkout has been moved there the result is
   * `already-restored`, and a restore that would land elsewhere is refused.
   */
  expectedPath?: string | undefined;
  /**
   * For a caller that only needs the workspace to be there: the checkout that the snapshot was taken of counts as
   * `already-restored` even if it has changed since. The notice `checkout-changed` then says so.
   */
  acceptChanged?: boolean | undefined;
}

export async function unarchive(context: Context, options: UnarchiveOptions): Promise<UnarchiveResult> {
  const { workspace: name, snapshot, remote } = options;
  // An id comes before a folder of the same name, and an agent names only ids.
  const [path] = context.origin === "agent" || remote !== undefined ? [] : asPath(context, name);
  const stateDir = path === undefined ? undefined : findStateDir(path);
  if (stateDir !== undefined) return restorePatchFolder(context, stateDir, options);
  context.subject.workspaceId = context.origin === "agent" ? name : undefined;
  requireFitting(context, options);
  const map = parsePathMap(options.map);
  const pulled = remote === undefined ? undefined : await pullOne(context, remote, name, snapshot);
  return restoreWorkspace(context, pulled?.workspace ?? name, { ...options, ...pulled, map });
}

function requireFitting(context: Context, options: UnarchiveOptions): void {
  const { snapshot, to, repo, map, remote, filesOnly, dryRun, inPlace } = options;
  if (inPlace) requireUser(context, "replace the files of a checkout");
  if (inPlace && (filesOnly || repo !== undefined)) {
    const hint = "leave out --files-only and --repo, or take single files with ws-archive extract";
    throw new WsArchiveError("USAGE", "--in-place brings back all of a checkout, in the repository that it has", hint);
  }
  if (filesOnly || (snapshot ?? to ?? repo ?? map) !== undefined)
    requireUser(context, "choose what is restored, or where");
  if (filesOnly && repo !== undefined)
    throw new WsArchiveError("USAGE", "--files-only uses no repository", "leave out --repo");
  if (dryRun && remote !== undefined)
    throw new WsArchiveError("USAGE", "--dry-run fetches nothing", "run ws-archive pull first, and leave out --remote");
}
