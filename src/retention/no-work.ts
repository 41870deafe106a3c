// Which snapshots hold no work. Whether a remote has their commits is asked anew each time.
import { join } from "node:path";
import { beginPhase, type Context } from "../call/context.js";
import { digestName, readJson } from "../store/layout.js";
import { localSnapshotsOf, type SnapshotRecord, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isFlag, isText, listOf, shape, textWhere } from "../system/shape.js";
import { ifPossible, unlessUnreadable } from "./unreadable.js";
import { findUnreached, repositoryOf, unreachedOnRemotes } from "./work/commits.js";
import { countPieces, readInventory } from "./work/inventory.js";

/** What never changes of the answer. It holds no file names or contents, so it is kept in plain text. */
interface Summary {
  /** Of the snapshot's ids and the setting that says what a dependency folder is. */
  key: string;
  /** Whether it holds work whatever any repository says. */
  holdsWork: boolean;
  /** Otherwise, these are work unless their repository shows them on a remote branch. */
  commits: { repository: string; oid: string }[];
}

interface Nominee {
  workspaceId: string;
  record: SnapshotRecord;
  key: string;
}

const isSummaries = listOf(
  shape<Summary>({
    key: isText,
    holdsWork: isFlag,
    commits: listOf(shape({ repository: isText, oid: textWhere(/^[0-9a-f]{40,64}$/) })),
  }),
);

const summariesFile = (store: string): string => join(store, "work.json");

/** Reads each snapshot that may hold none. A deletion may rest on this. */
export async function findWithoutWork(context: Context, workspaces: Workspace[]): Promise<Set<SnapshotRecord>> {
  const [nominees, known] = [nominate(context, workspaces), new Map<string, Summary>()];
  await summarise(context, nominees, known);
  return judge(context, nominees, known);
}

/** For a listing. It remembers what it has read, and without the key it goes by that alone. */
export async function recallWithoutWork(context: Context, workspaces: Workspace[]): Promise<Set<SnapshotRecord>> {
  const nominees = nominate(context, workspaces);
  if (nominees.length === 0) return new Set();
  const known = new Map(readSummaries(context.store).map((summary) => [summary.key, summary]));
  const count = known.size;
  await ifPossible(summarise(context, nominees, known));
  if (known.size > count) writeSummaries(context.store, [...known.values()]);
  return judge(context, nominees, known);
}

/** So that nothing of a deleted snapshot stays. */
export function forgetSummaries(context: Context, gone: { workspaceId: string; snapshotId: string }[]): void {
  const keys = new Set(gone.map(({ workspaceId, snapshotId }) => keyOf(context, workspaceId, snapshotId)));
  const known = keys.size > 0 ? readSummaries(context.store) : [];
  const kept = known.filter(({ key }) => !keys.has(key));
  if (kept.length < known.length) writeSummaries(context.store, kept);
}

function readSummaries(store: string): Summary[] {
  try {
    return readJson(summariesFile(store), isSummaries) ?? [];
  } catch {
    return [];
  }
}

/** It takes no lock: a file that is torn does not parse, and the next listing makes it again. */
function writeSummaries(store: string, summaries: Summary[]): void {
  try {
    fs.ifPresent(() => fs.unlink(summariesFile(store)));
    if (summaries.length > 0) fs.writeFile(summariesFile(store), JSON.stringify(summaries), "wx", 0o600);
  } catch {
    // A store that is full or read-only can still be listed.
  }
}

function keyOf({ settings }: Context, workspaceId: string, snapshotId: string): string {
  return digestName(JSON.stringify([workspaceId, snapshotId, settings.sharedFolders]));
}

/** A record that counts a changed or untracked file, or files with no repository, settles the matter without the snapshot. */
function nominate(context: Context, workspaces: Workspace[]): Nominee[] {
  return workspaces.flatMap((workspace) =>
    localSnapshotsOf(workspace)
      .filter(({ counts }) => counts.changed + counts.untracked === 0)
      .filter(
        ({ counts, repository, repositories, branch }) =>
          (repository ?? repositories[0] ?? branch) || counts.files === 0,
      )
      .map((record) => ({ workspaceId: workspace.id, record, key: keyOf(context, workspace.id, record.id) })),
  );
}

async function summarise(context: Context, nominees: Nominee[], known: Map<string, Summary>): Promise<void> {
  const unknown = nominees.filter(({ key }) => !known.has(key));
  const work = unknown.length > 0 ? beginPhase(context, "scan", unknown.length) : undefined;
  for (const { workspaceId, record, key } of unknown) {
    const summary = await unlessUnreadable(readSummary(context, workspaceId, record.id));
    if (summary) known.set(key, { key, ...summary });
    work?.advance?.(1, 0);
  }
}

async function readSummary(context: Context, workspaceId: string, snapshotId: string): Promise<Omit<Summary, "key">> {
  const inventory = await readInventory(context, workspaceId, snapshotId);
  const { work } = inventory;
  const inside = work.commits.filter(({ gitDir }) => repositoryOf(inventory, gitDir) === undefined);
  if (countPieces({ ...work, commits: [] }) > 0 || (await findUnreached(context, inventory, inside)).length > 0)
    return { holdsWork: true, commits: [] };
  const commits = work.commits.flatMap(({ gitDir, oid }) => {
    const repository = repositoryOf(inventory, gitDir);
    return repository === undefined ? [] : { repository, oid };
  });
  return { holdsWork: false, commits };
}

/** Asks each repository once. */
async function judge(
  { signal }: Context,
  nominees: Nominee[],
  known: Map<string, Summary>,
): Promise<Set<SnapshotRecord>> {
  const commits = nominees.flatMap(({ key }) => known.get(key)?.commits ?? []);
  const unpushed = new Set<string>();
  for (const gitDir of new Set(commits.map(({ repository }) => repository))) {
    const oids = new Set(commits.filter(({ repository }) => repository === gitDir).map(({ oid }) => oid));
    for (const oid of await unreachedOnRemotes({ gitDir, signal }, [...oids])) unpushed.add(`${oid} ${gitDir}`);
  }
  const hasNone = (summary: Summary | undefined): boolean =>
    summary?.holdsWork === false &&
    !summary.commits.some(({ repository, oid }) => unpushed.has(`${oid} ${repository}`));
  return new Set(nominees.filter(({ key }) => hasNone(known.get(key))).map(({ record }) => record));
}
