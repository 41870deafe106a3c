// `find`: files by name and content, across snapshots.

import { grepSpanJob, type Hit, Search } from "../browse/grep.js";
import { cluesOf, matcherOf } from "../browse/names.js";
import { isoTime, requireTexts, type View, whileStoreStays, withView } from "../browse/view.js";
import { beginPhase, type CallOptions, type Context, type WithNotices } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { type Selection, selectSnapshot } from "../catalog/resolve.js";
import { fetchThoseOffloaded, noteOffloadedLeftOut } from "../mirror/offloaded.js";
import { toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { formatCount, quote } from "../report/text.js";
import type { Entry, GitClass } from "../snapshot/entry.js";
import { snapshotFile } from "../store/layout.js";
import { localSnapshotIdsOf, readWorkspaces, snapshotIdsOf, type Workspace } from "../store/records.js";
import { encodeName } from "../system/names.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";

/** Options of {@link Archiver.find}. */
export interface FindOptions extends CallOptions {
  /** In gitignore syntax, from the top of each root. A folder that matches stands for all that is in it. */
  pattern: string;
  /** Only files that hold this very text. */
  grep?: string | undefined;
  /** Search only this workspace: an id, a path or a snapshot file. */
  workspace?: string | undefined;
  /** Search only the snapshots with this id or prefix. */
  snapshot?: string | undefined;
}

/** A file that {@link Archiver.find} found. */
export interface FoundFile {
  /** The workspace's id. */
  workspaceId: string;
  /** The snapshot's id. */
  snapshotId: string;
  /** Relative in the first root, absolute in the others. */
  path: string;
  /** Its length. */
  size: number;
  /** When it was last written, in ISO 8601. */
  mtime?: string | undefined;
  /** How git saw it. */
  git?: GitClass | undefined;
  /** With `grep`, the number of the first line that holds the text. */
  line?: number | undefined;
  /** That line, or the part of it around the text. Absent in binary content. */
  text?: string | undefined;
}

/** The result of {@link Archiver.find}. */
export interface FindResult extends WithNotices {
  /** Those of the newest snapshot first; at most 100,000. */
  matches: FoundFile[];
  /** Whether the search stopped at that limit. */
  truncated: boolean;
  /** How many snapshots were looked at. */
  searched: number;
  /** Those of them that could not be searched, or not wholly. Each has a notice too. */
  unreadable: Pick<FoundFile, "workspaceId" | "snapshotId">[];
}

const MOST_MATCHES = 100_000;

export function find(context: Context, options: FindOptions): Promise<FindResult> {
  const { pattern, grep, workspace, snapshot } = options;
  requireTexts({ pattern }, { grep, workspace, snapshot });
  return whileStoreStays(context, async () => {
    const result: FindResult = { matches: [], truncated: false, searched: 0, unreadable: [], notices: context.notices };
    const selections = await selectAll(context, options);
    if (workspace === undefined) await noteOffloadedLeftOut(context);
    else await fetchThoseOffloaded(context, selections);
    const work = beginPhase(context, "search", selections.length);
    for (const selection of selections) {
      const failures: WsArchiveError[] = [];
      const goOn = (error: unknown): void => void failures.push(requireLocal(error));
      await withView(context, selection, (view) => search(view, options, result, goOn)).catch(goOn);
      if (failures[0]) noteUnreadable(result, selection, failures[0]);
      result.searched++;
      work.advance?.(1, 0);
      if (result.truncated) break;
    }
    if (result.truncated) {
      const message = `The search stopped at ${formatCount(MOST_MATCHES)} files; narrow the pattern.`;
      context.notices.push({ code: "too-many-matches", message });
    }
    return result;
  });
}

async function selectAll(context: Context, { workspace: name, snapshot }: FindOptions): Promise<Selection[]> {
  const { store } = context;
  const one = name === undefined ? undefined : await selectSnapshot(context, name, snapshot);
  const isFile = name !== undefined && one?.file === givenPath(name);
  if (one && (isFile || snapshot !== undefined)) return [one];
  const isMeant = (id: string): boolean =>
    snapshot === undefined || id.startsWith(snapshot) || String(Number.parseInt(id, 10)) === snapshot;
  const describe = (workspace: Workspace, snapshotId: string): Selection & { time: number } => {
    const record = workspace.snapshots.find(({ id }) => id === snapshotId);
    const file = snapshotFile(store, workspace.id, snapshotId);
    const time = Date.parse(record?.createdAt ?? "") || 0;
    return { workspaceId: workspace.id, snapshotId, file, paths: record?.paths ?? [], others: [], time };
  };
  const selections = (await readWorkspaces(store))
    .filter(({ id }) => !one || id === one.workspaceId || one.others.includes(id))
    .flatMap((workspace) =>
      (one ? snapshotIdsOf(workspace) : localSnapshotIdsOf(workspace))
        .filter(isMeant)
        .map((id) => describe(workspace, id)),
    );
  if (snapshot !== undefined && selections.length === 0) {
    throw new WsArchiveError(
      "NO_SUCH_SNAPSHOT",
      `no workspace has a snapshot ${quote(snapshot)}`,
      "ws-archive list WORKSPACE shows its snapshots",
    );
  }
  return selections.sort((a, b) => b.time - a.time);
}

async function search(
  view: View,
  { pattern, grep }: FindOptions,
  result: FindResult,
  goOn: (error: unknown) => void,
): Promise<void> {
  const { workspaceId, snapshotId } = view.selection;
  const matches = await matcherOf(view.roots, [pattern]);
  const isFound = (entry: Entry): boolean =>
    (entry.type === "file" || entry.type === "symlink") && !entry.dropped && matches(entry);
  const entries = await view.entriesWith(cluesOf(view.roots, [pattern]));
  const files = await filterPaced(entries, isFound, view.context.signal);
  const hits = grep === undefined ? undefined : await grepFiles(view, files, encodeName(grep), goOn);
  await eachPaced(files, (entry) => {
    if (hits && !hits.has(entry)) return;
    const { path, size, mtime, git } = entry;
    if (result.matches.length === MOST_MATCHES) result.truncated = true;
    else
      result.matches.push({
        workspaceId,
        snapshotId,
        path: view.display(path),
        size,
        mtime: isoTime(mtime),
        git,
        ...hits?.get(entry),
      });
  });
}

/** A damaged frame or layer costs only the files in it. */
async function grepFiles(
  view: View,
  files: Entry[],
  needle: Buffer,
  goOn: (error: unknown) => void,
): Promise<Map<Entry, Hit>> {
  const { reader, context } = view;
  const hits = new Map<Entry, Hit>();
  for (const layer of [undefined, ...view.manifest.layers.keys()]) {
    const own = await filterPaced(files, (entry) => entry.layer === layer, context.signal);
    const visit = reader.visitContent(own, context, {
      async span(span, load) {
        const found = await context.pool.run(grepSpanJob, { span, needle }, load).catch(goOn);
        for (const [at, hit] of (found ?? []).entries()) if (hit) hits.set(span.entries[at] as Entry, hit);
      },
      async stream(entry, chunks) {
        const search = new Search(needle);
        try {
          for await (const chunk of chunks) search.add(chunk);
        } catch (error) {
          goOn(error);
        }
        if (search.hit) hits.set(entry, search.hit);
      },
    });
    await visit.catch(goOn);
  }
  return hits;
}

/** Throws what would stop the search in every other snapshot too, such as a missing key. */
function requireLocal(cause: unknown): WsArchiveError {
  const error = toWsArchiveError(cause);
  if (error.kind === "damaged" || error.code === "KEY_MISMATCH" || error.code === "IO") return error;
  throw error;
}

function noteUnreadable(result: FindResult, { workspaceId, snapshotId }: Selection, error: WsArchiveError): void {
  result.unreadable.push({ workspaceId, snapshotId });
  const message = `Snapshot ${snapshotId} of ${quote(workspaceId)} could not be searched in full: ${error.message}.`;
  result.notices.push({ code: "snapshot-unreadable", message });
}
