// Measures folders about as quickly as `du`. It goes the same way as walk.ts, but saves nothing, so it passes over what it cannot read.

import { isAmong, UNSEEN, unless } from "../report/expected.js";
import type { Entry } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { parentOf } from "../system/names.js";
import type { Job } from "../system/threads/job.js";
import type { Work } from "../system/threads/work.js";
import { type Assignment, descend, inRuns, type Run, type Stretch, type Visitor } from "./runs.js";
import { MOMENT_MS, PackageTimes, Peers, type Stats } from "./sample.js";
import { entryOf } from "./scan.js";

export interface MeasureRules {
  /** Folders that are left out, with all in them. */
  skipped: string[];
  /** With this, everything also gets an entry, whose path is absolute. Folders with these names are not entered. */
  stopAt?: string[];
  /** Of each package in a node_modules folder, only a few files get an entry, and whatever has these names or inodes. */
  sample?: { names: RegExp; inodes: Set<number>; except: string[] } | undefined;
}

/** A package, or several that were each written in one go, of which only the entries that stand for the rest are listed. */
export interface Sample {
  /** The package's folder, if it is only one. */
  top?: string | undefined;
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

interface Part extends Pick<Measured, "stopped" | "files"> {
  /** With their entries by their places in the run. */
  samples: { top?: string; listed: number[]; more: number }[];
  /** The space and the length of all that has one name. */
  bytes: number;
  length: number;
  /** Four numbers for each file with several names: its inode, how many names it has, its space and its length. */
  linked: number[];
}

const { S_IFMT, S_IFDIR } = fs.constants;
const BLOCK = 512;
const PACKAGE = /\/node_modules\/(@[^/]+\/)?[^/.@][^/]*$/;

/** Measures what is in the folders, and stays on their disk. */
export async function measure(work: Work, folders: string[], rules: MeasureRules, space: Space): Promise<Measured> {
  const found: Omit<Measured, "entries"> = { stopped: [], samples: [], files: 0 };
  const tops = folders.map((path) => ({ path, location: path }));
  const entries = await inRuns(work, tops, async (assignment, load) => {
    const part = await work.pool.run(measureJob, { ...rules, ...assignment }, load);
    found.stopped.push(...part.stopped);
    for (const { top, listed, more } of part.samples)
      found.samples.push({ top, listed: listed.map((at) => part.entries[at] as Entry), more });
    found.files += part.files;
    space.add(part);
    work.advance?.(part.files, 0);
    return part;
  });
  return { ...found, entries };
}

export const measureJob: Job<MeasureRules & Assignment, Part & Run> = {
  name: "measure",
  isLean: true,
  run(input) {
    const measurer = new Measurer(input, input.budget);
    const run = descend(input.stretches, measurer);
    return { ...measurer.part, ...run };
  },
};

type Disk = { dev: number };

class Measurer implements Visitor<Disk> {
  readonly entries: Entry[] = [];
  readonly part: Part = { stopped: [], samples: [], files: 0, bytes: 0, length: 0, linked: [] };
  budget: number;
  readonly #rules: MeasureRules;
  /** The moments of which a file has been listed. They show how long an install went on without a pause. */
  readonly #moments = new Set<number>();
  /** Those without a package.json, and those with one. */
  readonly #peers = [new Peers(), new Peers()];

  constructor(rules: MeasureRules, budget: number) {
    this.#rules = rules;
    this.budget = budget;
  }

  resume({ path }: Stretch): Disk | undefined {
    return look(path);
  }

  list(path: string, _: string, disk: Disk): string[] | undefined {
    const { sample } = this.#rules;
    const isSampled = sample && PACKAGE.test(path) && !sample.except.includes(path);
    return isSampled ? this.#sample(path, disk, sample) : namesIn(path);
  }

  visit(path: string, _: string, disk: Disk): Disk | undefined {
    const { stopAt } = this.#rules;
    const stats = stopAt ? unless(UNSEEN, () => fs.lstat(path)) : look(path);
    if (!stats || !this.#count(path, stats, disk)) return undefined;
    if (stopAt) this.#add(path, stats as fs.Stats);
    if (!stats.isDirectory()) return undefined;
    return stopAt?.some((name) => path.endsWith(`/${name}`)) ? void this.part.stopped.push(path) : disk;
  }

  /** False for a folder that is left out. */
  #count(path: string, stats: fs.Stats | Stats, { dev }: Disk): boolean {
    const { part } = this;
    const isFolder = (Number(stats.mode) & S_IFMT) === S_IFDIR;
    if (isFolder && (Number(stats.dev) !== dev || this.#rules.skipped.includes(path))) return false;
    const [bytes, length] = [Number(stats.blocks) * BLOCK, isFolder ? 0 : Number(stats.size)];
    if (!isFolder) part.files++;
    if (!isFolder && stats.nlink > 1)
      return part.linked.push(Number(stats.ino), Number(stats.nlink), bytes, length) > 0;
    part.bytes += bytes;
    part.length += length;
    return true;
  }

  #add(path: string, stats?: fs.Stats): void {
    unless(UNSEEN, () => {
      const entry = entryOf(path, stats ?? fs.lstat(path));
      if (entry?.type === "symlink") entry.target = fs.readlink(path);
      if (entry) this.entries.push(entry);
    });
  }

  /** Returns the folders in the package that are still to be visited, by their paths in it. */
  #sample(top: string, disk: Disk, { names, inodes }: NonNullable<MeasureRules["sample"]>): string[] {
    const [times, inner, filesBefore] = [new PackageTimes(), [] as string[], this.part.files];
    const chosen = new Set<string>();
    let hasManifest = false;
    const folders: [string, Stats | undefined][] = [[top, look(top)]];
    for (const [folder, around] of folders) {
      if (!around) continue;
      times.addFolder(around);
      for (const name of namesIn(folder) ?? []) {
        const path = `${folder}/${name}`;
        const stats = look(path);
        this.budget--;
        if (!stats) continue;
        const [isFolder, isHeld] = [(stats.mode & S_IFMT) === S_IFDIR, inodes.has(stats.ino)];
        const isChosen = isHeld || names.test(name);
        if (isFolder && (isChosen || name === "node_modules")) {
          inner.push(path.slice(top.length + 1));
          chosen.add(folder);
        } else if (this.#count(path, stats, disk)) {
          if (folder === top && name === "package.json" && !isHeld) hasManifest = true;
          else if (isChosen) chosen.add(path);
          if (isFolder) folders.push([path, stats]);
          else {
            times.addFile(path, stats, around);
            const known = this.#moments.size;
            if (this.#moments.add(Math.floor(stats.mtimeMs / MOMENT_MS)).size > known) chosen.add(path);
          }
        }
      }
    }
    const files = this.part.files - filesBefore;
    const peers = files > 1 && times.isOfOneMoment() ? this.#peers[Number(hasManifest)] : undefined;
    const sample = peers?.sample ?? { top, listed: [], more: 0 };
    if (sample.listed.length === 0) this.part.samples.push(sample);
    sample.more += files;
    if (peers?.enclose(times) && chosen.size === 0 && this.entries.at(-1)?.path === top) this.entries.pop();
    else this.#list(top, chosen, times.leaders().concat(hasManifest ? `${top}/package.json` : []), sample);
    return inner;
  }

  #list(top: string, chosen: Set<string>, further: string[], sample: Part["samples"][number]): void {
    for (const path of further) chosen.add(path);
    for (const path of chosen) if (path !== top) chosen.add(parentOf(path));
    chosen.delete(top);
    const from = this.entries.length;
    for (const path of [...chosen].sort()) this.#add(path);
    for (let at = from; at < this.entries.length; at++) {
      if (this.entries[at]?.type === "folder") continue;
      sample.listed.push(at);
      sample.more--;
    }
  }
}

function look(path: string): Stats | undefined {
  try {
    return fs.lstatQuickly(path);
  } catch (error) {
    if (isAmong(error, UNSEEN)) return undefined;
    throw error;
  }
}

function namesIn(folder: string): string[] | undefined {
  return unless(UNSEEN, () => fs.readdir(folder));
}
