// Which snapshots hold no work. Whether a remote has their commits is asked anew each time.
import { join } from "node:path";
import { beginPhase, type Context } from "../call/context.js";
import { digestName, readJson } from "../store/layout.js";
import { localSnapshotsOf, type SnapshotRecord, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isFlag, isText, listOf, shape, textWhere } from "../system/shape.js";
import { isKeyless, unlessUnreadable } from "./unreadable.js";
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
  return judge(context, await summarise(context, workspaces, new Map()));
}

/** For a listing. It remembers what it has read, and without the key it goes by that alone. */
export async function recallWithoutWork(context: Context, workspaces: Workspace[]): Promise<Set<SnapshotRecord>> {
  const file = summariesFile(context.store);
  const known = new Map(readJson(file, isSummaries)?.map((summary) => [summary.key, summary]));
  const count = known.size;
  const summaries = await summarise(context, workspaces, known, isKeyless);
  try {
    // One that is torn does not parse, and is made again.
    if (known.size > count) fs.writeFile(file, JSON.stringify([...known.values()]), "w", 0o600);
  } catch {
    // A store that is full or read-only can still be listed.
  }
  return judge(context, summaries);
}

/** So that nothing of a deleted snapshot stays. */
export function forgetSummaries(context: Context, gone: { workspaceId: string; snapshotId: string }[]): void {
  const file = summariesFile(context.store);
  const keys = new Set(gone.map(({ workspaceId, snapshotId }) => keyOf(context, workspaceId, snapshotId)));
  const known = readJson(file, isSummaries) ?? [];
  const kept = known.filter(({ key }) => !keys.has(key));
  if (kept.length === known.length) return;
  fs.unlink(file);
  try {
    if (kept.length > 0) fs.writeFile(file, JSON.stringify(kept), "w", 0o600);
  } catch {
    // The next listing makes it again.
  }
}

function keyOf({ settings }: Context, workspaceId: string, snapshotId: string): string {
  return digestName(JSON.stringify([workspaceId, snapshotId, settings.sharedFolders]));
}

/** Adds to `known`. A record that counts a changed or untracked file settles the matter without the snapshot. */
async function summarise(
  context: Context,
  workspaces: Workspace[],
  known: Map<string, Summary>,
  endsReading: (error: unknown) => boolean = () => false,
): Promise<Map<SnapshotRecord, Summary>> {
  const nominees = workspaces.flatMap((workspace) =>
    localSnapshotsOf(workspace)
      .filter(({ counts }) => counts.changed + counts.untracked === 0)
      .map((record) => ({ workspaceId: workspace.id, record, key: keyOf(context, workspace.id, record.id) })),
  );
  const unknown = nominees.filter(({ key }) => !known.has(key));
  const work = unknown.length > 0 ? beginPhase(context, "scan", unknown.length) : undefined;
  try {
    for (const { workspaceId, record, key } of unknown) {
      const summary = await unlessUnreadable(readSummary(context, workspaceId, record.id));
      if (summary) known.set(key, { key, ...summary });
      work?.advance?.(1, 0);
    }
  } catch (error) {
    if (!endsReading(error)) throw error;
  }
  return new Map(nominees.flatMap(({ record, key }) => (known.has(key) ? [[record, known.get(key) as Summary]] : [])));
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
async function judge({ signal }: Context, summaries: Map<SnapshotRecord, Summary>): Promise<Set<SnapshotRecord>> {
  const commits = [...summaries.values()].flatMap((summary) => summary.commits);
  const unpushed = new Set<string>();
  for (const gitDir of new Set(commits.map(({ repository }) => repository))) {
    const oids = new Set(commits.filter(({ repository }) => repository === gitDir).map(({ oid }) => oid));
    for (const oid of await unreachedOnRemotes({ gitDir, signal }, [...oids])) unpushed.add(`${oid} ${gitDir}`);
  }
  const hasNone = ({ holdsWork, commits }: Summary): boolean =>
    !holdsWork && !commits.some(({ repository, oid }) => unpushed.has(`${oid} ${repository}`));
  return new Set([...summaries].filter(([, summary]) => hasNone(summary)).map(([record]) => record));
}
