// The intact part of a damaged snapshot as the source of a restore: with its git state if that is intact too, and
// otherwise as plain files.
import { beginPhase, type Context } from "../../call/context.js";
import { withSnapshot } from "../../call/open.js";
import type { RestoredCheckout } from "../../git/index.js";
import { toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { DAMAGE, isAmong } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import { type Area, areaOf, displayPath, type Entry, locate } from "../../snapshot/entry.js";
import type { GitRecord } from "../../snapshot/git-record.js";
import { type Manifest, rootAreas } from "../../snapshot/manifest.js";
import { removeOurs } from "../../system/discard.js";
import * as fs from "../../system/fs.js";
import { isWithin } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { ASIDE, Salvaged } from "../../tree/salvaged.js";
import { type SalvageFindings, salvageByHeaders, salvageByList } from "./salvage.js";
import { type RestoreSource, runRestoreSteps } from "./steps.js";
import type { Target } from "./wanted.js";

/** What a salvage got. Its lists hold paths relative to the first root, or absolute elsewhere. */
export interface Salvage {
  /** What it went by. With `tar-headers`, more may be lost than `lost` names. */
  by: "entry-list" | "tar-headers";
  /** How many files, links and pipes were saved. */
  files: number;
  /** Their length. */
  bytes: number;
  /** What the snapshot is known to hold, and could not be saved. */
  lost: string[];
  /** What was saved with no proof that its name and content are right. */
  unverified: string[];
  /** How each git checkout came back. Empty if the salvage is plain files. */
  checkouts: RestoredCheckout[];
}

export interface Damaged {
  file: string;
  manifest: Manifest | undefined;
  /** Absent if git is to be left alone, or the manifest cannot be trusted. */
  git: Pick<RestoreSource, "repositories" | "repo" | "originalPaths"> | undefined;
}

/** Where git's pack and its kin wait in the staged root until they are in the repository. */
const WAITING = "files/.ws-archive-salvaged";
/** Without any one of these, a worktree's git state would be wrong rather than incomplete. */
const ESSENTIAL = /^git\/\d+\/(pack|private\/(HEAD|gitdir|commondir|index|sharedindex\..*|reftable\/.*)$)/;

export async function runSalvage(context: Context, target: Target, damaged: Damaged): Promise<Salvage> {
  const listed = await withSnapshot(context, damaged.file, (reader) => reader.entries()).catch((error) => {
    if (!isAmong(error, DAMAGE)) throw error;
    return undefined;
  });
  try {
    return await attempt(context, target, damaged, listed);
  } catch (cause) {
    const { code, kind, message, hint } = toWsArchiveError(cause);
    const isAboutGit = /^(GIT_|REPOSITORY_|HISTORY_)/.test(code) || kind === "damaged";
    if (!damaged.git || !isAboutGit) throw cause;
    const salvage = await attempt(context, target, { ...damaged, git: undefined }, listed);
    const next = kind === "damaged" ? "" : ` To get it: ${hint.replace(/,? or restore the files .*/, "")}.`;
    context.notices.push({ code: "git-state-not-restored", message: `Git state was not restored: ${message}.${next}` });
    return salvage;
  }
}

export function nothingLeft(problem: string, cause?: unknown): WsArchiveError {
  const hint = "put back a copy of the file, or pick another snapshot from ws-archive list WORKSPACE";
  return new WsArchiveError("DAMAGED", `${problem}; nothing could be saved`, hint, { cause });
}

async function attempt(
  context: Context,
  target: Target,
  { file, manifest, git }: Damaged,
  listed: Entry[] | undefined,
): Promise<Salvage> {
  const repositories = git?.repositories ?? [];
  let counted!: Awaited<ReturnType<typeof tally>>;
  const checkouts = await runRestoreSteps(context, target, {
    ...{ repositories, originalPaths: target.paths, ...git },
    mayBeInUse: true,
    recordAs: git ? "checkout" : "nothing",
    async stage(areas, unset) {
      const work = beginPhase(context, "salvage", manifest?.counts.files, manifest?.bytes);
      const tree = new Salvaged(areas, unset, git ? WAITING : ASIDE);
      const task = { context, work, file, manifest, target: tree, isLeftOut: git ? () => false : linksToGit(manifest) };
      const findings = listed ? await salvageByList(task, listed) : await salvageByHeaders(task);
      const created = await tree.finish();
      if (tree.saved.size === 0) throw nothingLeft("the snapshot is damaged throughout");
      if (git) await requireGitIntact(repositories, tree, findings);
      else noteAside(context, areas, tree);
      counted = await tally(areas, tree, findings, git !== undefined);
      const entries = await filterPaced(tree.saved.values(), ({ path }) => path.startsWith("git/"));
      async function* stream(name: string): AsyncGenerator<Uint8Array> {
        const parts = entries.map(({ path }) => path).filter((path) => path.replace(/\.\d{6,}$/, "") === name);
        for (const path of parts.sort()) yield fs.readFile(tree.locationOf(path));
      }
      const afterAttach = (): Promise<void> => removeOurs(locate(areas, WAITING));
      return { repositories, entries, created, stream, ...(git && { afterAttach }) };
    },
  });
  return { by: listed ? "entry-list" : "tar-headers", ...counted, checkouts };
}

async function requireGitIntact(record: GitRecord, { saved }: Salvaged, findings: SalvageFindings): Promise<void> {
  const gitFiles = record.filter(({ shared }) => shared).map(({ prefix }) => `${prefix}/.git`);
  const needed = gitFiles.concat(await filterPaced(findings.known, (path) => ESSENTIAL.test(path)));
  const lost = needed.find((path) => !saved.has(path));
  if (gitFiles.length === 0 || (findings.vouchesForGit && lost === undefined)) return;
  const problem = lost === undefined ? "the damage reaches into it" : `${quote(lost)} is lost`;
  throw new WsArchiveError("DAMAGED", problem, "use --files-only");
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
    type !== "folder" &&
    path.endsWith("/.git") &&
    (manifest ? gitFiles.has(path) : type === "file") &&
    !staysInside.includes(path);
}

/** Once git has taken its members and found them whole, they are no files of the salvage. */
async function tally(
  areas: Area[],
  { saved }: Salvaged,
  { known, unverified: unchecked }: SalvageFindings,
  withGit: boolean,
): Promise<Pick<Salvage, "files" | "bytes" | "lost" | "unverified">> {
  const nameOf = (path: string): string =>
    areaOf(areas, path) ? displayPath(areas, path) : withGit ? path : displayPath(areas, `${ASIDE}/${path}`);
  const counted = { files: 0, bytes: 0, lost: [] as string[], unverified: [] as string[] };
  await eachPaced(known, (path) => saved.has(path) || counted.lost.push(nameOf(path)));
  await eachPaced(saved.values(), ({ path, link, size }) => {
    if (withGit && path.startsWith("git/")) return;
    counted.files++;
    if (link === undefined) counted.bytes += size;
    if (unchecked.has(path) || unchecked.has(link ?? path)) counted.unverified.push(nameOf(path));
  });
  return counted;
}

function noteAside({ notices }: Context, areas: Area[], { saved }: Salvaged): void {
  if (![...saved.keys()].some((path) => !areaOf(areas, path))) return;
  const folder = locate(rootAreas(areas.map(({ path }) => path)), ASIDE);
  const message = `These are plain files, not a checkout. What was saved of git's state, unpushed commits included, is in ${quote(folder)}; docs/recovery.md says how to use it.`;
  notices.push({ code: "git-state-aside", message, paths: [folder] });
}
