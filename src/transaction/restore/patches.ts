// Recovers a patch snapshot that xum took by itself. The checkout is built under a hidden name and then attached and
// placed like any restore, under the same journal.
import { createHash } from "node:crypto";
import { basename, dirname } from "node:path";
import { beginPhase, type Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { requireUnpinned } from "../../call/origin.js";
import type { Repository } from "../../git/files/disk.js";
import { requireGit } from "../../git/index.js";
import { type Patches, readPatches } from "../../git/patches/read.js";
import { replay } from "../../git/patches/replay.js";
import { describeWorktree, findStart, requireRepository, writeWorktree } from "../../git/patches/worktree.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { locate, rootName } from "../../snapshot/entry.js";
import type { SharedCheckout } from "../../snapshot/git-record.js";
import { isRoots } from "../../snapshot/manifest.js";
import { isLive } from "../../store/checkouts.js";
import { isWorkspaceId, newWorkspaceId } from "../../store/layout.js";
import { withSharedStore } from "../../store/locks.js";
import { readWorkspace } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import type { Roots } from "../../system/lists.js";
import { withWorkspace } from "../recover.js";
import { requireGoodPlaces, targetsOf } from "./places.js";
import type { UnarchiveResult } from "./result.js";
import { PATCH_SNAPSHOT, type RestoreSource, runRestoreSteps } from "./steps.js";
import type { Choices } from "./workspace.js";

/** One checkout to build. */
export interface PatchTarget {
  patches: Patches;
  /** A checkout of its repository. */
  repo: string;
  path: string;
}

interface Project {
  patches: Patches;
  repository: Repository;
  start: string;
}

const NEVER_HELD =
  "This was a patch snapshot of xum's. Such a snapshot never held untracked or ignored files, uploads among them, so none came back. Its files were not changed.";

/** For a person, who names the folder that holds the patches. */
export function restorePatchFolder(
  context: Context,
  stateDir: string,
  options: Pick<Choices, "to" | "snapshot" | "repo" | "filesOnly" | "inPlace" | "dryRun"> & { map?: unknown },
): Promise<UnarchiveResult> {
  const { to, repo, snapshot, filesOnly, inPlace, dryRun, map } = options;
  const all = readPatches(stateDir);
  const usage = (problem: string, hint: string): WsArchiveError =>
    new WsArchiveError("USAGE", `${quote(stateDir)} is a patch snapshot of xum's, ${problem}`, hint);
  if (to === undefined) throw usage("which does not record where its checkout was", "choose a place with --to DIR");
  if ((snapshot ?? map) !== undefined || filesOnly || inPlace || dryRun)
    throw usage("which has one state", "give only --to and --repo");
  if (repo !== undefined && all.length > 1) throw usage("of several repositories", "leave out --repo");
  // A record has a project at least.
  const paths = targetsOf(all.map(({ project }) => project.projectPath) as Roots, to);
  const targets = all.map((patches, index) => ({
    patches,
    repo: repo ?? patches.project.projectPath,
    path: paths[index] as string,
  }));
  const session = basename(dirname(stateDir));
  const isInXum = basename(dirname(dirname(stateDir))) === "sessions" && isWorkspaceId(session);
  return restorePatches(context, isInXum ? session : newWorkspaceId(paths[0]), targets);
}

export async function restorePatches(context: Context, id: string, targets: PatchTarget[]): Promise<UnarchiveResult> {
  const { store, signal, notices } = context;
  const paths = targets.map(({ path }) => givenPath(path));
  if (!isRoots(paths)) throw new WsArchiveError("USAGE", "one checkout would lie in another", "give each its own path");
  // This tells a second run that the checkout came from these patches.
  const digest = createHash("sha256").update(JSON.stringify(targets.map(({ patches }) => patches)));
  const snapshotId = PATCH_SNAPSHOT + digest.digest("hex").slice(0, 8);
  const common = { workspaceId: id, snapshotId, path: paths[0], paths, notices };
  Object.assign(context.subject, { workspaceId: id, snapshotId, path: common.path });
  await requireGit(signal);
  const projects: Project[] = [];
  for (const { patches, repo } of targets) {
    const repository = requireRepository(givenPath(repo));
    projects.push({ patches, repository, start: await findStart(patches, repository, signal) });
  }

  return withSharedStore(context, () =>
    withWorkspace(context, { paths, identify: async () => ({ id }) }, async (): Promise<UnarchiveResult> => {
      await requireUnpinned(context, id, []);
      const known = readWorkspace(store, id).checkouts.find(({ path }) => path === common.path);
      if (known?.snapshotId === snapshotId && isLive(known) && paths.every((path) => fs.exists(`${path}/.git`))) {
        return { status: "already-restored", ...common, checkouts: [] };
      }
      await requireGoodPlaces(context, id, paths);
      const source = patchSource(context, paths, projects);
      const checkouts = await runRestoreSteps(context, { workspaceId: id, snapshotId, paths }, source);
      // There were no refs to convert: only the HEAD that was just written.
      notices.splice(0, notices.length, ...notices.filter(({ code }) => code !== "refs-converted"));
      notices.push({ code: "patch-snapshot", message: NEVER_HELD });
      return { status: "restored", ...common, checkouts };
    }),
  );
}

function patchSource(context: Context, paths: Roots, projects: Project[]): RestoreSource {
  const { signal, notices } = context;
  const describe = ({ patches, repository }: Project, index: number, head: string): SharedCheckout =>
    describeWorktree(patches, repository, { index, path: paths[index] as string, head });
  return {
    repositories: projects.map((project, index) => describe(project, index, project.start)),
    originalPaths: paths,
    recordAs: "checkout",
    async stage(areas) {
      beginPhase(context, "restore");
      const repositories: SharedCheckout[] = [];
      const packs = new Map<string, Buffer>();
      for (const [index, project] of projects.entries()) {
        const [tree, privateDir] = [locate(areas, rootName(index)), locate(areas, `git/${index}/private`)];
        for (const folder of [tree, privateDir]) fs.mkdir(folder);
        const replayed = await replay({ ...project, tree, privateDir, signal });
        const checkout = describe(project, index, replayed.head);
        writeWorktree(checkout, tree, privateDir);
        repositories.push(checkout);
        packs.set(`${checkout.shared.members}/pack`, replayed.pack);
        notices.push(...replayed.notices);
      }
      async function* stream(name: string): AsyncGenerator<Uint8Array> {
        yield packs.get(name) as Buffer;
      }
      return { repositories, entries: [], created: [], stream };
    },
  };
}
