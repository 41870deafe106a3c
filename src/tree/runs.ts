// The one way through folders. A job goes depth first until it has seen a run of entries, and hands back where it
// stopped as further stretches for any thread. Put in order, the runs are the list: each folder before what is in it.
import { throwIfAborted } from "../report/errors.js";
import type { Entry } from "../snapshot/entry.js";
import { LIGHT, type Load } from "../system/threads/pool.js";
import type { Work } from "../system/threads/work.js";

/** Some of the names in a folder, and all that is beneath them. */
export interface Stretch {
  /** The folder's name as an entry. */
  path: string;
  location: string;
  /** Joined with slashes. Absent for a whole folder that has not been listed yet. */
  names?: string | undefined;
}

export interface Assignment {
  stretches: Stretch[];
  /** About how many names to visit. */
  budget: number;
}

export interface Run {
  entries: Entry[];
  /** For each stretch, how many of the entries are its own, and what is left of it. */
  parts: { count: number; rest: Stretch[] }[];
}

/** What a job does on the way. It adds the entries that it wants to the run. */
export interface Visitor<Folder> {
  /** What `visit` needs to know of the stretch's folder. Undefined to pass over it. */
  resume(stretch: Stretch): Folder | undefined;
  list(path: string, location: string): string[] | undefined;
  /** Gives the same as `resume` for a folder that is to be entered. */
  visit(path: string, location: string, around: Folder): Folder | undefined;
  /** How many names `list` has visited itself since this was last asked. */
  spent?(): number;
}

const BUDGET = 2000;
const MOST_STRETCHES = 200;

/** The job's side. */
export function descend<Folder>({ stretches, budget }: Assignment, entries: Entry[], visitor: Visitor<Folder>): Run {
  let rest: Stretch[] = [];
  function enter(path: string, location: string, folder: Folder, given?: string[]): void {
    const names = given ?? visitor.list(path, location) ?? [];
    budget -= visitor.spent?.() ?? 0;
    let at = 0;
    for (; at < names.length && budget > 0; at++, budget--) {
      const [innerPath, innerLocation] = [`${path}/${names[at]}`, `${location}/${names[at]}`];
      const inner = visitor.visit(innerPath, innerLocation, folder);
      if (inner) enter(innerPath, innerLocation, inner);
    }
    // Any of the names may be a large folder, so even a few are shared out.
    const step = Math.min(BUDGET, Math.ceil((names.length - at) / 3));
    for (; at < names.length; at += step) rest.push({ path, location, names: names.slice(at, at + step).join("/") });
  }
  const parts = stretches.map((stretch) => {
    if (budget <= 0) return { count: 0, rest: [stretch] };
    const [before, folder] = [entries.length, visitor.resume(stretch)];
    rest = [];
    if (folder) enter(stretch.path, stretch.location, folder, stretch.names?.split("/"));
    return { count: entries.length - before, rest };
  });
  return { entries, parts };
}

interface Piece {
  stretch?: Stretch | undefined;
  entries: Entry[];
  rest: Piece[];
}

/**
 * The main thread's side. Gives what is beneath each of `tops`, after its `entry`. With `startsLight` the first run is
 * short, so that a small tree needs no thread.
 */
export async function inRuns(
  { pool, signal }: Work,
  tops: (Stretch & { entry?: Entry })[],
  runJob: (assignment: Assignment, load: Load) => Promise<Run>,
  startsLight = false,
): Promise<Entry[]> {
  const pieceOf = (stretch: Stretch): Piece => ({ stretch, entries: [], rest: [] });
  const waiting = tops.map(({ path, location }) => pieceOf({ path, location }));
  const outline = tops.map(
    ({ entry }, at): Piece => ({ entries: entry ? [entry] : [], rest: waiting.slice(at, at + 1) }),
  );
  async function fill(pieces: Piece[], budget: number): Promise<void> {
    const stretches = pieces.map(({ stretch }) => stretch as Stretch);
    const { entries, parts } = await runJob({ stretches, budget }, { entries: budget });
    let at = 0;
    for (const [index, { count, rest }] of parts.entries()) {
      const filled = { stretch: undefined, entries: entries.slice(at, at + count), rest: rest.map(pieceOf) };
      at += count;
      for (const piece of Object.assign(pieces[index] as Piece, filled).rest) waiting.push(piece);
    }
  }
  if (startsLight && waiting.length > 0) await fill(waiting.splice(0), LIGHT.entries);
  const running = new Set<Promise<unknown>>();
  try {
    while (waiting.length + running.size > 0) {
      throwIfAborted(signal);
      while (waiting.length > 0 && running.size < pool.window) {
        const share = waiting.splice(-Math.min(MOST_STRETCHES, Math.ceil(waiting.length / pool.window)));
        const job: Promise<unknown> = fill(share, BUDGET).then(() => running.delete(job));
        running.add(job);
      }
      await Promise.race(running);
    }
  } finally {
    await Promise.allSettled(running);
  }
  const entries: Entry[] = [];
  for (const stack = outline.reverse(); stack.length > 0; ) {
    const piece = stack.pop() as Piece;
    for (const entry of piece.entries) entries.push(entry);
    for (const later of piece.rest.reverse()) stack.push(later);
  }
  return entries;
}
