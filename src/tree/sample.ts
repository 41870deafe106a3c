// Which files stand for a package, and which packages for their peers. Among packages, times decide what is disposable,
// so if the first and the last to be written or moved are, then all that lie between them are too.
import type * as fs from "../system/fs.js";

export type Stats = ReturnType<typeof fs.lstatQuickly>;

/** Well within the pause that ends a burst of writes. */
export const MOMENT_MS = 250;

export class PackageTimes {
  /** Of its files and folders. */
  firstWritten = Number.POSITIVE_INFINITY;
  lastWritten = Number.NEGATIVE_INFINITY;
  lastMoved = Number.NEGATIVE_INFINITY;
  /** The first file to be written, the last, the last to be moved, and the last to be moved with its folder. */
  readonly #leaders = ["", "", "", ""];
  readonly #scores = [0, 0, 0, 0];

  addFolder(folder: Stats): void {
    this.#widen(folder);
  }

  addFile(path: string, file: Stats, folder: Stats): void {
    this.#widen(file);
    this.#compete(0, path, -file.mtimeMs);
    this.#compete(1, path, file.mtimeMs);
    this.#compete(2, path, file.ctimeMs);
    this.#compete(3, path, folder.ctimeMs + file.ctimeMs);
  }

  leaders(): string[] {
    return this.#leaders.filter((path) => path !== "");
  }

  isOfOneMoment(): boolean {
    return this.lastWritten - this.firstWritten <= MOMENT_MS;
  }

  #widen({ mtimeMs, ctimeMs }: Stats): void {
    this.firstWritten = Math.min(this.firstWritten, mtimeMs);
    this.lastWritten = Math.max(this.lastWritten, mtimeMs);
    this.lastMoved = Math.max(this.lastMoved, ctimeMs);
  }

  /** A tie goes to the first file for one score and to the last for the others, so that two files are listed. */
  #compete(at: number, path: string, score: number): void {
    const best = this.#scores[at] as number;
    if (this.#leaders[at] !== "" && (at === 0 ? score <= best : score < best)) return;
    this.#leaders[at] = path;
    this.#scores[at] = score;
  }
}

/** Packages that were each written in one moment. They make one sample, which lists only the outermost in time. */
export class Peers {
  readonly sample = { listed: [] as number[], more: 0 };
  #earliest = Number.POSITIVE_INFINITY;
  #lastWritten = Number.NEGATIVE_INFINITY;
  #lastMoved = Number.NEGATIVE_INFINITY;

  /** Takes a package in, and says whether it lies between those that came before. */
  enclose({ lastWritten, lastMoved }: PackageTimes): boolean {
    const isBetween = lastWritten >= this.#earliest && lastWritten <= this.#lastWritten && lastMoved <= this.#lastMoved;
    this.#earliest = Math.min(this.#earliest, lastWritten);
    this.#lastWritten = Math.max(this.#lastWritten, lastWritten);
    this.#lastMoved = Math.max(this.#lastMoved, lastMoved);
    return isBetween;
  }
}
