import { beginPhase, type CallOptions, type Context, type WithNotices } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { withSnapshot } from "../call/open.js";
import { findSnapshotFiles, type SnapshotFile } from "../catalog/resolve.js";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { isDamage } from "../snapshot/archive-file.js";
import { type Area, areaOf, displayPath, type Entry, locate } from "../snapshot/entry.js";
import { type Manifest, rootAreas } from "../snapshot/manifest.js";
import { newSnapshotId, newWorkspaceId } from "../store/layout.js";
import { withSharedStore } from "../store/locks.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";
import { withWorkspace } from "../transaction/recover.js";
import { requireGoodPlaces, targetsOf } from "../transaction/restore/places.js";
import { type Findings, salvageByHeaders, salvageByList, salvageManifest } from "../transaction/restore/salvage.js";
import { runRestoreSteps, type Target } from "../transaction/restore/steps.js";
import { droppedNotice } from "../tree/exclude.js";
import { ASIDE, Salvaged } from "../tree/salvaged.js";

/** Options of {@link Archiver.salvage}. */
export interface SalvageOptions extends CallOptions {
  /** An id, the path that it was archived from, or a snapshot file. */
  workspace: string;
  /** A snapshot's id or a prefix of it. The default is the newest. */
  snapshot?: string | undefined;
  /** Where to put the files. The default is the path that the workspace had, which must be vacant. */
  to?: string | undefined;
}

/** The result of {@link Archiver.salvage}. Its lists hold paths relative to `path`, or absolute in further roots. */
export interface SalvageResult extends WithNotices {
  /** Always `salvaged`: if nothing could be saved, the call rejects. */
  status: "salvaged";
  /** The workspace's id, unless that is lost too. */
  workspaceId?: string | undefined;
  /** The snapshot's id, unless that is lost too. */
  snapshotId?: string | undefined;
  /** Where the files are. */
  path: string;
  /** `path`, then the further roots. */
  paths: string[];
  /** What it went by. With `tar-headers`, more may be lost than `lost` names. */
  by: "entry-list" | "tar-headers";
  /** How many files, links and pipes were saved. */
  files: number;
  /** Their length. */
  bytes: number;
  /** What the snapshot is known to hold, and could not be saved. */
  lost: string[];
  /** The files that were saved with no hash to check them by. */
  unverified: string[];
}

export async function salvage(context: Context, options: SalvageOptions): Promise<SalvageResult> {
  const located = await locateOne(context, options);
  const manifest = await salvageManifest(context, located.file).catch((error) => {
    throw isDamage(error) ? nothingLeft((error as Error).message, error) : error;
  });
  const { workspaceId = manifest?.workspace, snapshotId = manifest?.snapshot } = located;
  const roots = manifest?.roots ?? located.paths;
  if (!roots && options.to === undefined) {
    throw new WsArchiveError("USAGE", "the snapshot no longer says where it was", "choose a place with --to DIR");
  }
  const paths = roots ? targetsOf(roots, options.to) : [givenPath(options.to)];
  Object.assign(context.subject, { workspaceId, snapshotId, path: paths[0] });

  const claim = { paths, identify: async () => ({ id: workspaceId ?? newWorkspaceId(paths[0] as string) }) };
  return withSharedStore(context, () =>
    withWorkspace(context, claim, async (id) => {
      await requireGoodPlaces(context, id, paths);
      const ids = { workspaceId: id, snapshotId: snapshotId ?? newSnapshotId([]) };
      const findings = await saveIntact(context, { ...ids, paths }, located.file, manifest);
      return {
        status: "salvaged",
        workspaceId,
        snapshotId,
        path: paths[0] as string,
        paths,
        ...findings,
        notices: context.notices,
      };
    }),
  );
}

async function locateOne(context: Context, { workspace, snapshot }: SalvageOptions): Promise<SnapshotFile> {
  const [found] = (await findSnapshotFiles(context, workspace, snapshot, "meant")) as [SnapshotFile];
  if (fs.exists(found.file)) return found;
  const message = `snapshot ${found.snapshotId} is offloaded, and --partial reads only this store`;
  const hint = "fetch it with ws-archive pull, or download its file and name that";
  throw new WsArchiveError("NO_SUCH_SNAPSHOT", message, hint);
}

async function saveIntact(
  context: Context,
  target: Target,
  file: string,
  manifest: Manifest | undefined,
): Promise<Pick<SalvageResult, "by" | "files" | "bytes" | "lost" | "unverified">> {
  const listed = await withSnapshot(context, file, (reader) => reader.entries()).catch((error) => {
    if (!isDamage(error)) throw error;
  });
  const work = beginPhase(context, "salvage", manifest?.counts.files, manifest?.bytes);
  let outcome!: Awaited<ReturnType<typeof tally>>;
  await runRestoreSteps(context, target, {
    ...{ repositories: [], originalPaths: target.paths, recordAs: "nothing" },
    async stage(areas, unset) {
      const tree = new Salvaged(areas, unset);
      const task = { context, work, file, manifest, target: tree, isLeftOut: linksToGit(manifest) };
      const findings = listed ? await salvageByList(task, listed) : await salvageByHeaders(task);
      const created = await tree.finish();
      if (tree.saved.size === 0) throw nothingLeft("the snapshot is damaged throughout");
      noteGit(context, areas, tree);
      outcome = await tally(areas, tree, findings);
      return { repositories: [], entries: [], created, async *stream() {} };
    },
  });
  if (manifest?.dropped) context.notices.push(droppedNotice(manifest.dropped));
  return { by: listed ? "entry-list" : "tar-headers", ...outcome };
}

/** A `.git` file that leads out of its root would make the salvage pass for a checkout that it is not. */
function linksToGit(manifest: Manifest | undefined): (entry: Entry) => boolean {
  const roots = rootAreas(manifest?.roots ?? []);
  const staysInside = (manifest?.repositories ?? [])
    .flatMap(({ links }) => links)
    .filter(({ file, text, target }) => !text.startsWith("/") && isWithin(target, areaOf(roots, file)?.name ?? "/"))
    .map(({ file }) => file);
  const gitFiles = new Set(manifest?.repositories.map(({ prefix }) => `${prefix}/.git`));
  return ({ path, type }) =>
    type === "file" && path.endsWith("/.git") && (!manifest || gitFiles.has(path)) && !staysInside.includes(path);
}

async function tally(
  areas: Area[],
  { saved }: Salvaged,
  { known, unverified: unchecked }: Findings,
): Promise<Pick<SalvageResult, "files" | "bytes" | "lost" | "unverified">> {
  const nameOf = (path: string): string => displayPath(areas, areaOf(areas, path) ? path : `${ASIDE}/${path}`);
  const counted = { files: saved.size, bytes: 0, lost: [] as string[], unverified: [] as string[] };
  await eachPaced(known, (path) => saved.has(path) || counted.lost.push(nameOf(path)));
  await eachPaced(saved.values(), ({ path, link, size }) => {
    if (link === undefined) counted.bytes += size;
    if (unchecked.has(link ?? path)) counted.unverified.push(nameOf(path));
  });
  return counted;
}

function noteGit({ notices }: Context, areas: Area[], { saved }: Salvaged): void {
  if (![...saved.keys()].some((path) => !areaOf(areas, path))) return;
  const folder = locate(rootAreas(areas.map(({ path }) => path)), ASIDE);
  const message = `These are plain files, not a checkout. What was saved of git's state, unpushed commits included, is in ${quote(folder)}; docs/recovery.md says how to use it.`;
  notices.push({ code: "git-state-aside", message, paths: [folder] });
}

function nothingLeft(problem: string, cause?: unknown): WsArchiveError {
  const hint = "put back a copy of the file, or pick another snapshot from ws-archive list WORKSPACE";
  return new WsArchiveError("DAMAGED", `${problem}; nothing could be saved`, hint, { cause });
}
