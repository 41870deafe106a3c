// Measures folders about as quickly as `du`. Unlike walk.ts it saves nothing, so it passes over what it cannot read.

import type { Stats } from "node:fs";
import { codeOf } from "../report/errors.js";
import { isAmong, MISSING, UNSEEN, unless } from "../report/expected.js";
import type { Entry } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { parentOf } from "../system/names.js";
import type { Job } from "../system/threads/job.js";
import { forEachAtOnce, type Work } from "../system/threads/work.js";
import { entryOf } from "./scan.js";

export interface MeasureRules {
  /** Folders that are left out, with all in them. */
  skipped: string[];
  /** With this, everything also gets an entry, whose path is absolute. Folders with these names are not entered. */
  stopAt?: string[];
  /** Of each package in a node_modules folder, only a few files get an entry, and whatever has these names or inodes. */
  sample?: { names: RegExp; inodes: Set<number> } | undefined;
}

/** A package of which only some entries are listed: the first and the last to be written or moved, and their folders. */
export interface Sample {
  /** All but the folders. */
  listed: Entry[];
  /** How many files are not listed. */
  more: number;
}

export interface Measured {
  /** Each folder comes before what is in it. */
  entries: Entry[];
  /** The folders that `stopAt` kept closed. */
  stopped: string[];
  samples: Sample[];
  /** Everything but folders. */
  files: number;
}

/** Adds up the space that removing some files would free. A file with a further name elsewhere frees none. */
export class Space {
  bytes = 0;
  /** The length of the files, with each inode counted once. */
  length = 0;
  /** For each inode with several names, how many of them have not been seen. */
  readonly #unseen = new Map<number, number>();

  add({ bytes, length, linked }: Part): void {
    this.bytes += bytes;
    this.length += length;
    for (let at = 0; at < linked.length; at += 4) {
      const inode = linked[at] as number;
      const before = this.#unseen.get(inode);
      const unseen = (before ?? (linked[at + 1] as number)) - 1;
      this.#unseen.set(inode, unseen);
      if (unseen === 0) this.bytes += linked[at + 2] as number;
      if (before === undefined) this.length += linked[at + 3] as number;
    }
  }
}

/** A folder, or some of the names in a very large one, joined with slashes. */
type Share = [folder: string, names?: string];

interface Part extends Measured {
  /** What the job had no budget left for. */
  rest: Share[];
  /** The space and the length of all that has one name. */
  bytes: number;
  length: number;
  /** Four numbers for each file with several names: its inode, how many names it has, its space and its length. */
  linked: number[];
}

const BUDGET = 4000;
const MOST_FOLDERS = 400;
const BLOCK = 512;
const PACKAGE = /\/node_modules\/(@[^/]+\/)?[^/.@][^/]*$/;

type Score = (file: Stats, folder: Stats) => number;
/** The file with the highest score of each kind stands for its package. */
const TELLING: Score[] = [
  (file) => -file.mtimeMs,
  (file) => file.mtimeMs,
  (file) => file.ctimeMs,
  (file, folder) => folder.ctimeMs + file.ctimeMs,
];

/** Measures what is in the folders, and stays on their disk. */
export async function measure(work: Work, folders: string[], rules: MeasureRules, space: Space): Promise<Measured> {
  const measured: Measured = { entries: [], stopped: [], samples: [], files: 0 };
  const rest = folders.map((folder): Share => [folder]);
  function* shares(): Generator<Share[]> {
    while (rest.length > 0) yield rest.splice(-Math.min(MOST_FOLDERS, Math.ceil(rest.length / work.pool.window)));
  }
  while (rest.length > 0) {
    await forEachAtOnce(work, shares(), async (share) => {
      const part = await work.pool.run(measureJob, { ...rules, rest: share }, { entries: BUDGET });
      for (const entry of part.entries) measured.entries.push(entry);
      for (const folder of part.stopped) measured.stopped.push(folder);
      for (const sample of part.samples) measured.samples.push(sample);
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
  run({ skipped, stopAt, sample, rest }) {
    const part: Part = { entries: [], stopped: [], samples: [], files: 0, rest, bytes: 0, length: 0, linked: [] };
    let device: number | undefined;
    let budget = BUDGET;

    /** False for a folder that is left out. */
    function count(path: string, stats: fs.Stats | Stats): boolean {
      const [isFolder, bytes] = [stats.isDirectory(), Number(stats.blocks) * BLOCK];
      if (isFolder && (Number(stats.dev) !== device || skipped.includes(path))) return false;
      const length = isFolder ? 0 : Number(stats.size);
      if (isFolder || stats.nlink < 2) [part.bytes, part.length] = [part.bytes + bytes, part.length + length];
      else part.linked.push(Number(stats.ino), Number(stats.nlink), bytes, length);
      if (!isFolder) part.files++;
      budget--;
      return true;
    }

    function list(path: string, stats = fs.lstat(path)): Entry | undefined {
      const entry = entryOf(path, stats);
      if (entry?.type === "symlink") entry.target = fs.readlink(path);
      if (entry) part.entries.push(entry);
      return entry;
    }

    function visit(path: string, name: string): void {
      const stats = stopAt ? fs.lstat(path) : fs.lstatQuickly(path);
      if (!count(path, stats)) return;
      if (stopAt) list(path, stats as fs.Stats);
      if (stats.isDirectory()) stopAt?.includes(name) ? part.stopped.push(path) : rest.push([path]);
    }

    function samplePackage(top: string, { names, inodes }: NonNullable<MeasureRules["sample"]>): void {
      const chosen = new Set<string>();
      const filesBefore = part.files;
      const leaders = TELLING.map(() => ({ path: top, score: Number.NEGATIVE_INFINITY }));
      const folders: [string, Stats][] = [[top, fs.lstatQuickly(top)]];
      for (const [folder, around] of folders) {
        for (const name of unless(UNSEEN, () => fs.readdir(folder)) ?? []) {
          const path = `${folder}/${name}`;
          const stats = unless(UNSEEN, () => fs.lstatQuickly(path));
          if (!stats || !count(path, stats)) continue;
          if (names.test(name) || inodes.has(stats.ino)) chosen.add(path);
          if (!stats.isDirectory()) {
            for (let at = 0; at < TELLING.length; at++) {
              const [score, leader] = [(TELLING[at] as Score)(stats, around), leaders[at]];
              if (leader && score > leader.score) [leader.path, leader.score] = [path, score];
            }
          } else if (name === "node_modules" || chosen.has(path)) {
            chosen.add(path);
            stopAt?.includes(name) ? part.stopped.push(path) : rest.push([path]);
          } else folders.push([path, stats]);
        }
      }
      for (const { path } of leaders) chosen.add(path);
      for (const path of chosen) if (path !== top) chosen.add(parentOf(path));
      chosen.delete(top);
      const entries = [...chosen].sort().flatMap((path) => unless(UNSEEN, () => list(path)) ?? []);
      const listed = entries.filter(({ type }) => type !== "folder");
      part.samples.push({ listed, more: part.files - filesBefore - listed.length });
    }

    for (; budget > 0 && rest.length > 0; budget--) {
      const [folder, some] = rest.pop() as Share;
      device ??= unless(UNSEEN, () => fs.lstatQuickly(folder).dev);
      if (sample && PACKAGE.test(folder)) {
        unless(UNSEEN, () => samplePackage(folder, sample));
        continue;
      }
      const names = some?.split("/") ?? unless(UNSEEN, () => fs.readdir(folder)) ?? [];
      while (names.length > BUDGET) rest.push([folder, names.splice(-BUDGET).join("/")]);
      for (const name of names) unless(UNSEEN, () => visit(`${folder}/${name}`, name));
    }
    return part;
  },
};

export function ifReadable<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    const unreadable = ["EACCES", "EPERM", "ENAMETOOLONG", "ELOOP", "ESTALE", "ENOTCONN"];
    if (isAmong(error, MISSING) || unreadable.includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}
