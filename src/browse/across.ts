// What `find` and `search` share: going through many snapshots, past those that cannot be read.
import { beginPhase, type CallOptions, type Context, type WithNotices } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { type View, type Viewed, withView } from "../call/view.js";
import { snapshotsNamed } from "../catalog/names.js";
import { selectSnapshot } from "../catalog/resolve.js";
import { fetchThoseOffloaded, noteOffloadedLeftOut } from "../mirror/offloaded.js";
import { toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { formatCount, quote } from "../report/text.js";
import type { Entry } from "../snapshot/entry.js";
import { snapshotFile } from "../store/layout.js";
import { orderOf } from "../store/order.js";
import { localSnapshotIdsOf, readWorkspaces, snapshotIdsOf, type Workspace } from "../store/records.js";
import { filterPaced } from "../system/threads/pace.js";
import { grepSpanJob, type Hit, type Needle, Search } from "./grep.js";
import { whileStoreStays } from "./view.js";

/** Which snapshots {@link Archiver.find} and {@link Archiver.search} look in. */
export interface SearchScope extends CallOptions {
  /** Search only this workspace: an id, a path or a snapshot file. */
  workspace?: string | undefined;
  /** Search only the snapshots with this id or prefix. */
  snapshot?: string | undefined;
}

/** What {@link Archiver.find} and {@link Archiver.search} give. */
export interface Searched<Match> extends WithNotices {
  /** Those of the newest snapshot first; at most 100,000. */
  matches: Match[];
  /** Whether the search stopped at that limit. */
  truncated: boolean;
  /** How many snapshots were looked at. */
  searched: number;
  /** Those of them that could not be searched, or not wholly. Each has a notice too. */
  unreadable: { workspaceId: string; snapshotId: string }[];
}

/** Takes an error that costs only a part of one snapshot. It throws any other. */
export type GoOn = (error: unknown) => void;

const MOST_MATCHES = 100_000;

export function searchSnapshots<Match>(
  context: Context,
  scope: SearchScope,
  searchOne: (view: View, add: (match: Match) => void, goOn: GoOn) => Promise<void>,
): Promise<Searched<Match>> {
  const { notices } = context;
  return whileStoreStays(context, async () => {
    const result: Searched<Match> = { matches: [], truncated: false, searched: 0, unreadable: [], notices };
    function add(match: Match): void {
      if (result.matches.length === MOST_MATCHES) result.truncated = true;
      else result.matches.push(match);
    }
    const selections = await selectAll(context, scope);
    if (scope.workspace === undefined) await noteOffloadedLeftOut(context);
    else await fetchThoseOffloaded(context, selections);
    const work = beginPhase(context, "search", selections.length);
    for (const selection of selections) {
      const failures: WsArchiveError[] = [];
      const goOn: GoOn = (error) => void failures.push(requireLocal(error));
      await withView(context, selection, (view) => searchOne(view, add, goOn)).catch(goOn);
      if (failures[0]) noteUnreadable(result, selection, failures[0]);
      result.searched++;
      work.advance?.(1, 0);
      if (result.truncated) break;
    }
    if (result.truncated) {
      const message = `The search stopped at ${formatCount(MOST_MATCHES)} matches; narrow it.`;
      notices.push({ code: "too-many-matches", message });
    }
    return result;
  });
}

/** A damaged frame or layer costs only the files in it. */
export async function grepFiles(view: View, files: Entry[], needle: Needle, goOn: GoOn): Promise<Map<Entry, Hit>> {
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

async function selectAll(context: Context, { workspace: name, snapshot }: SearchScope): Promise<Viewed[]> {
  const { store } = context;
  const one = name === undefined ? undefined : await selectSnapshot(context, name, snapshot);
  const isFile = name !== undefined && one?.file === givenPath(name);
  if (one && (isFile || snapshot !== undefined)) return [one];
  const describe = (workspace: Workspace, snapshotId: string): Viewed & { order: number } => {
    const record = workspace.snapshots.find(({ id }) => id === snapshotId);
    const file = snapshotFile(store, workspace.id, snapshotId);
    return { workspaceId: workspace.id, snapshotId, file, order: orderOf(record) };
  };
  const selections = (await readWorkspaces(store))
    .filter(({ id }) => !one || id === one.workspaceId || one.others.includes(id))
    .flatMap((workspace) =>
      (one ? snapshotIdsOf(workspace) : localSnapshotIdsOf(workspace))
        .filter((id) => snapshot === undefined || snapshotsNamed(workspace, snapshot).includes(id))
        .map((id) => describe(workspace, id)),
    );
  if (snapshot !== undefined && selections.length === 0) {
    const hint = "ws-archive list WORKSPACE shows its snapshots";
    throw new WsArchiveError("NO_SUCH_SNAPSHOT", `no workspace has a snapshot ${quote(snapshot)}`, hint);
  }
  return selections.sort((a, b) => b.order - a.order);
}

/** Throws what would stop the search in every other snapshot too, such as a missing key. */
function requireLocal(cause: unknown): WsArchiveError {
  const error = toWsArchiveError(cause);
  if (error.kind === "damaged" || ["KEY_MISMATCH", "IO", "OBJECT_MISSING"].includes(error.code)) return error;
  throw error;
}

function noteUnreadable(result: Searched<unknown>, { workspaceId, snapshotId }: Viewed, error: WsArchiveError): void {
  result.unreadable.push({ workspaceId, snapshotId });
  const message = `Snapshot ${snapshotId} of ${quote(workspaceId)} could not be searched in full: ${error.message}.`;
  result.notices.push({ code: "snapshot-unreadable", message });
}
