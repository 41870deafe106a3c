// Measures folders about as quickly as `du`. Unlike walk.ts it saves nothing, so it passes over what it cannot read.
import { codeOf } from "../report/errors.js";
import type { Entry } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import type { Job } from "../system/threads/job.js";
import { forEachAtOnce, type Work } from "../system/threads/work.js";
import { entryOf } from "./scan.js";

export interface MeasureRules {
  /** Folders that are left out, with all in them. */
  skipped: string[];
  /** With this, everything also gets an entry, whose path is absolute. Folders with these names are not entered. */
  stopAt?: string[];
}

export interface Measured {
  /** Each folder comes before what is in it. */
  entries: Entry[];
  /** The folders that `stopAt` kept closed. */
  stopped: string[];
  /** Everything but folders. */
  files: number;
}

/** Adds up the space that removing some files would free. A file with a further name elsewhere frees none. */
export class Space {
  bytes = 0;
  /** For each inode with several names, how many of them have not been seen. */
  readonly #unseen = new Map<number, number>();

  add({ bytes, linked }: Part): void {
    this.bytes += bytes;
    for (let at = 0; at < linked.length; at += 3) {
      const inode = linked[at] as number;
      const unseen = (this.#unseen.get(inode) ?? (linked[at + 1] as number)) - 1;
      this.#unseen.set(inode, unseen);
      if (unseen === 0) this.bytes += linked[at + 2] as number;
    }
  }
}

/** A folder, or some of the names in a very large one, joined with slashes. */
type Share = [folder: string, names?: string];

interface Part extends Measured {
  /** What the job had no budget left for. */
  rest: Share[];
  /** The space of all that has one name. */
  bytes: number;
  /** Three numbers for each file with several names: its inode, how many names it has, and its space. */
  linked: number[];
}

const BUDGET = 4000;
const MOST_FOLDERS = 400;
const BLOCK = 512;

/** Measures what is in the folders, and stays on their disk. */
export async function measure(work: Work, folders: string[], rules: MeasureRules, space: Space): Promise<Measured> {
  const measured: Measured = { entries: [], stopped: [], files: 0 };
  const rest = folders.map((folder): Share => [folder]);
  function* shares(): Generator<Share[]> {
    while (rest.length > 0) yield rest.splice(-Math.min(MOST_FOLDERS, Math.ceil(rest.length / work.pool.window)));
  }
  while (rest.length > 0) {
    await forEachAtOnce(work, shares(), async (share) => {
      const part = await work.pool.run(measureJob, { ...rules, rest: share }, { entries: BUDGET });
      for (const entry of part.entries) measured.entries.push(entry);
      for (const folder of part.stopped) measured.stopped.push(folder);
      for (const more of part.rest) rest.push(more);
      measured.files += part.files;
      space.add(part);
      work.advance?.(part.files, 0);
    });
  }
  return measured;
}

export const measureJob: Job<MeasureRules & { rest: Share[] }, Part> = {
  name: "measure",
  run({ skipped, stopAt, rest }) {
    const part: Part = { entries: [], stopped: [], files: 0, rest, bytes: 0, linked: [] };
    let device: number | undefined;

    function visit(path: string, name: string): void {
      const stats = stopAt ? fs.lstat(path) : fs.lstatQuickly(path);
      const [isFolder, bytes] = [stats.isDirectory(), Number(stats.blocks) * BLOCK];
      if (isFolder && (Number(stats.dev) !== device || skipped.includes(path))) return;
      const entry = stopAt && entryOf(path, stats as fs.Stats);
      if (entry?.type === "symlink") entry.target = fs.readlink(path);
      if (entry) part.entries.push(entry);
      if (isFolder || stats.nlink < 2) part.bytes += bytes;
      else part.linked.push(Number(stats.ino), Number(stats.nlink), bytes);
      if (!isFolder) part.files++;
      else if (stopAt?.includes(name)) part.stopped.push(path);
      else rest.push([path]);
    }

    for (let budget = BUDGET; budget > 0 && rest.length > 0; budget--) {
      const [folder, some] = rest.pop() as Share;
      device ??= ifReadable(() => fs.lstatQuickly(folder).dev);
      const names = some?.split("/") ?? ifReadable(() => fs.readdir(folder)) ?? [];
      while (names.length > BUDGET) rest.push([folder, names.splice(-BUDGET).join("/")]);
      for (const name of names) ifReadable(() => visit(`${folder}/${name}`, name));
      budget -= names.length;
    }
    return part;
  },
};

export function ifReadable<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    const unreadable = ["EACCES", "EPERM", "ENAMETOOLONG", "ELOOP", "ESTALE", "ENOTCONN"];
    if (fs.isMissing(error) || unreadable.includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}
