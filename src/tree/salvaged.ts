// The folders that a salvage fills. Entries come in any order and unchecked, and some never come. Nothing is made but
// in a folder that was made here, and always exclusively, so no entry can lead outside or pass through a link.
import { codeOf } from "../report/errors.js";
import { type Area, areaOf, blankEntry, type Entry, locate } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { isPlainRelative, parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";
import { createBare, exclusively, NewFile, type Unset } from "./create.js";
import { createPipe, createTop } from "./unpack.js";

/** Where the members go that belong to no root: git's, and the roots of a snapshot that has lost its manifest. */
export const ASIDE = "files/.git/salvaged";

/** These concern one entry. Any other error, a full disk for one, ends the salvage. */
const OF_ONE_ENTRY = ["NAME_COLLISION", "NAME_REJECTED", "DAMAGED", "ENAMETOOLONG", "EXDEV", "EPERM"];

/** Takes one file's content. `close` is called exactly once, and says whether that was all there and right. */
interface Sink {
  write(bytes: Uint8Array): void;
  close(isIntact: boolean): void;
}

export class Salvaged {
  /** What has been saved, other than folders, by its path in the snapshot. */
  readonly saved = new Map<string, Entry>();
  readonly #unset: Unset;
  readonly #areas: Area[];
  /** The folders made, by where they are, with their entry if that has come. */
  readonly #folders = new Map<string, Entry | undefined>();
  readonly #later: Entry[] = [];
  readonly #aside: string;

  /** `aside` is the entry under which everything goes that lies in no area. */
  constructor(areas: Area[], unset: Unset, aside: string) {
    this.#aside = aside;
    this.#unset = unset;
    this.#areas = areas;
    for (const { name, location } of areas) {
      createTop(location);
      this.#folders.set(name, undefined);
    }
  }

  /** For anything that has no content of its own. Hard links and pipes wait for `finish`. */
  add(entry: Entry): void {
    if (entry.link !== undefined || entry.type === "fifo") this.#later.push(entry);
    else if (entry.type === "folder") this.#attempt(entry, (placed) => this.#addFolder(placed));
    else this.#addBare(entry);
  }

  /** Starts a file. It is taken away again unless it is closed as intact. */
  open(entry: Entry): Sink | undefined {
    const file = this.#attempt(entry, (placed) => new NewFile(this.#areas, placed));
    if (!file) return undefined;
    return {
      write: (bytes) => file.write(bytes),
      close: (isIntact) => {
        try {
          if (isIntact) file.finish(this.#unset);
        } finally {
          file.close();
        }
        if (isIntact) this.saved.set(entry.path, entry);
        else this.remove(entry);
      },
    };
  }

  /** Takes away a file that was made here. */
  remove({ path }: Entry): void {
    this.saved.delete(path);
    fs.unlink(this.locationOf(path));
  }

  /** Where an entry is on disk. */
  locationOf(path: string): string {
    return locate(this.#areas, this.#placeOf(path));
  }

  /** Returns the folders whose entries have come. */
  async finish(): Promise<Entry[]> {
    for (const entry of this.#later.filter(({ link }) => link === undefined)) {
      const placed = this.#attempt(entry, (placed) => placed);
      if (placed && (await createPipe(this.#areas, placed, this.#unset).then(() => true, passOver)))
        this.saved.set(entry.path, entry);
    }
    await eachPaced(this.#later, (entry) => {
      const first = entry.link === undefined ? undefined : this.saved.get(entry.link);
      if (first) this.#addBare({ ...first, path: entry.path, link: entry.link });
    });
    return [...this.#folders.values()].filter((entry) => entry !== undefined);
  }

  #addFolder(placed: Entry): void {
    this.#makeFolder(placed.path);
    this.#folders.set(placed.path, placed);
  }

  #addBare(entry: Entry): void {
    this.#attempt(entry, (placed) => {
      // Linking to a symbolic link follows it on some systems.
      const link = entry.type === "symlink" || entry.link === undefined ? undefined : this.#placeOf(entry.link);
      createBare(this.#areas, { ...placed, link }, this.#unset);
      this.saved.set(entry.path, entry);
    });
  }

  /** Makes the entry's parents, and calls `create` with it at its place. Undefined if it can have none. */
  #attempt<T>(entry: Entry, create: (placed: Entry) => T): T | undefined {
    if (!isMember(entry.path) || entry.target?.includes("\0")) return undefined;
    const path = this.#placeOf(entry.path);
    try {
      if (!this.#folders.has(path)) this.#makeFolder(parentOf(path));
      return create({ ...entry, path });
    } catch (error) {
      return passOver(error);
    }
  }

  #makeFolder(path: string): void {
    if (this.#folders.has(path)) return;
    this.#makeFolder(parentOf(path));
    exclusively(blankEntry(path, "folder"), () => fs.mkdir(locate(this.#areas, path), 0o700));
    this.#folders.set(path, undefined);
  }

  #placeOf(path: string): string {
    return areaOf(this.#areas, path) ? path : `${this.#aside}/${path}`;
  }
}

/** Whether a name is one that a snapshot's files can have. */
export function isMember(path: string): boolean {
  return /^(files|(roots|git)\/\d+)(\/|$)/.test(path) && isPlainRelative(path) && path.length < 5000;
}

function passOver(error: unknown): undefined {
  if (!OF_ONE_ENTRY.includes(codeOf(error) ?? "")) throw error;
  return undefined;
}
