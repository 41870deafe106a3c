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
  /** Joined with NUL. Absent for a whole folder that has not been listed yet. */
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
  readonly entries: Entry[];
  /** How many more names to visit. */
  budget: number;
  /** What `visit` needs to know of the stretch's folder. Undefined to pass over it. */
  resume(stretch: Stretch): Folder | undefined;
  /** The names to visit in a folder. A visitor that looks further by itself takes that off the `budget`. */
  list(path: string, location: string, folder: Folder): string[] | undefined;
  /** Gives the same as `resume` for a folder that is to be entered. */
  visit(path: string, location: string, around: Folder): Folder | undefined;
}

const BUDGET = 2000;
const MOST_STRETCHES = 200;

interface Level<Folder> {
  path: string;
  location: string;
  folder: Folder;
  names: string[];
  next: number;
}

/** The job's side. */
export function descend<Folder>(stretches: Stretch[], visitor: Visitor<Folder>): Run {
  const { entries } = visitor;
  const parts = stretches.map((stretch) => {
    if (visitor.budget <= 0) return { count: 0, rest: [stretch] };
    const [{ path, location }, before, folder] = [stretch, entries.length, visitor.resume(stretch)];
    if (!folder) return { count: 0, rest: [] };
    const names = stretch.names?.split("\0") ?? visitor.list(path, location, folder) ?? [];
    const open = [{ path, location, folder, names, next: 0 }];
    while (open.length > 0 && visitor.budget > 0) step(open, visitor);
    return { count: entries.length - before, rest: open.reverse().flatMap(remainderOf) };
  });
  return { entries, parts };
}

function step<Folder>(open: Level<Folder>[], visitor: Visitor<Folder>): void {
  const level = open[open.length - 1] as Level<Folder>;
  if (level.next === level.names.length) return void open.pop();
  const name = level.names[level.next++];
  const [path, location] = [`${level.path}/${name}`, `${level.location}/${name}`];
  visitor.budget--;
  const folder = visitor.visit(path, location, level.folder);
  if (folder) open.push({ path, location, folder, names: visitor.list(path, location, folder) ?? [], next: 0 });
}

/** Any of the names may be a large folder, so even a few are shared out. */
function remainderOf({ path, location, names, next }: Level<unknown>): Stretch[] {
  const size = Math.min(BUDGET, Math.ceil((names.length - next) / 3));
  const rest: Stretch[] = [];
  for (let at = next; at < names.length; at += size)
    rest.push({ path, location, names: names.slice(at, at + size).join("\0") });
  return rest;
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
