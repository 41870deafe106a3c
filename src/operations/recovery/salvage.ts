import type { SnapshotOptions } from "../../browse/view.js";
import type { Context, WithNotices } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { manifestNow } from "../../call/moved.js";
import { findSnapshotFiles, type SnapshotFile } from "../../catalog/resolve.js";
import { withFileEvenIfDamaged } from "../../mirror/damaged.js";
import { WsArchiveError } from "../../report/errors.js";
import { DAMAGE, isAmong } from "../../report/expected.js";
import { mapRepositories } from "../../snapshot/git-record.js";
import { isWorkspaceId, newSnapshotId, newWorkspaceId } from "../../store/layout.js";
import { withSharedStore } from "../../store/locks.js";
import * as fs from "../../system/fs.js";
import { mapRoots, type Roots } from "../../system/lists.js";
import { withWorkspace } from "../../transaction/recover.js";
import { parsePathMap, requireGoodPlaces, targetsOf } from "../../transaction/restore/places.js";
import { salvageManifest } from "../../transaction/restore/salvage.js";
import { nothingLeft, runSalvage, type Salvage } from "../../transaction/restore/salvage-source.js";
import { noteLeftOut } from "../../transaction/restore/snapshot.js";

/** Options of {@link Archiver.salvage}. */
export interface SalvageOptions extends SnapshotOptions {
  /** Where to put the files. The default is the path that the workspace had, which must be vacant. */
  to?: string | undefined;
  /** The repository to attach to, if it has moved. */
  repo?: string | undefined;
  /** Old folders and their new places, for the paths of checkouts and repositories. */
  map?: Record<string, string> | undefined;
  /** Touch no repository, even if the git state is intact. */
  filesOnly?: boolean | undefined;
}

/** The result of {@link Archiver.salvage}. Its lists hold paths relative to `path`, or absolute in further roots. */
export interface SalvageResult extends Salvage, WithNotices {
  /** Always `salvaged`: if nothing could be saved, the call rejects. */
  status: "salvaged";
  /** The workspace's id, unless that is lost too. */
  workspaceId?: string | undefined;
  /** The snapshot's id, unless that is lost too. */
  snapshotId?: string | undefined;
  /** Where the files are. */
  path: string;
  /** `path`, then the further roots. */
  paths: Roots;
}

export async function salvage(context: Context, options: SalvageOptions): Promise<SalvageResult> {
  const [located] = (await findSnapshotFiles(context, options.workspace, options.snapshot, "meant")) as [SnapshotFile];
  const from = (file: string): Promise<SalvageResult> => salvageFile(context, { ...located, file }, options);
  if (fs.exists(located.file)) return from(located.file);
  return withFileEvenIfDamaged(context, located.workspaceId as string, located.snapshotId as string, from);
}

async function salvageFile(context: Context, located: SnapshotFile, options: SalvageOptions): Promise<SalvageResult> {
  const { file } = located;
  const map = parsePathMap(options.map);
  const repo = options.repo === undefined ? undefined : givenPath(options.repo);
  const { manifest, isAuthentic } = await salvageManifest(context, file).catch((error) => {
    throw isAmong(error, DAMAGE) ? nothingLeft((error as Error).message, error) : error;
  });
  // A wrong byte in the manifest must not choose a place, or a repository to write to.
  const trusted = isAuthentic && isWorkspaceId(manifest?.workspace) ? manifest : undefined;
  const { workspaceId = trusted?.workspace, snapshotId = trusted?.snapshot } = located;
  const roots = trusted?.roots ?? located.paths;
  if (!roots && options.to === undefined) {
    throw new WsArchiveError("USAGE", "the snapshot no longer says where it was", "choose a place with --to DIR");
  }
  const paths: Roots = roots ? targetsOf(mapRoots(roots, map), options.to) : [givenPath(options.to ?? "")];
  const path = paths[0];
  Object.assign(context.subject, { workspaceId, snapshotId, path });
  const git =
    trusted && !options.filesOnly
      ? {
          repositories: mapRepositories(manifestNow(context, trusted).repositories, map),
          repo,
          originalPaths: trusted.roots,
        }
      : undefined;

  const claim = { paths, identify: async () => ({ id: workspaceId ?? newWorkspaceId(path) }) };
  return withSharedStore(context, () =>
    withWorkspace(context, claim, async (id) => {
      await requireGoodPlaces(context, id, paths);
      const target = { workspaceId: id, snapshotId: snapshotId ?? newSnapshotId([]), paths };
      const got = await runSalvage(context, target, { file, manifest, git });
      if (trusted) noteLeftOut(context, trusted);
      return { status: "salvaged", workspaceId, snapshotId, path, paths, ...got, notices: context.notices };
    }),
  );
}
