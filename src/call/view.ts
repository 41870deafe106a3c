// A snapshot opened for looking around in: entries by name, and their content in any order.
import { createHash } from "node:crypto";
import { type Content, contentOf } from "../snapshot/content.js";
import { type Area, displayPath, type Entry } from "../snapshot/entry.js";
import { entryChecker } from "../snapshot/entry-list.js";
import { FRAME_BYTES } from "../snapshot/limits.js";
import { type Manifest, rootAreas } from "../snapshot/manifest.js";
import type { SnapshotReader } from "../snapshot/reader.js";
import { wrongHash } from "../snapshot/span.js";
import { snapshotFile } from "../store/layout.js";
import { encodeName } from "../system/names.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import type { Context } from "./context.js";
import { manifestNow } from "./moved.js";
import { withSnapshot } from "./open.js";

/** Which snapshot a view shows. Its file need not be in the store. */
export interface Viewed {
  workspaceId: string;
  snapshotId: string;
  file: string;
}

export function withView<T>(context: Context, selection: Viewed, use: (view: View) => Promise<T>): Promise<T> {
  return withSnapshot(context, selection.file, async (reader) => {
    const view = new View(context, selection, reader);
    try {
      return await use(view);
    } finally {
      for (const close of view.atEnd) await close();
    }
  });
}

export function viewStored<T>(
  context: Context,
  workspaceId: string,
  snapshotId: string,
  use: (view: View) => Promise<T>,
): Promise<T> {
  const file = snapshotFile(context.store, workspaceId, snapshotId);
  return withView(context, { workspaceId, snapshotId, file }, use);
}

export class View {
  readonly context: Context;
  readonly selection: Viewed;
  readonly reader: SnapshotReader;
  readonly manifest: Manifest;
  readonly roots: Area[];
  /** What to close along with the snapshot. */
  readonly atEnd: (() => Promise<void>)[] = [];
  #entries: Entry[] | undefined;

  constructor(context: Context, selection: Viewed, reader: SnapshotReader) {
    this.context = context;
    this.selection = selection;
    this.reader = reader;
    this.manifest = manifestNow(context, reader.manifest);
    this.roots = rootAreas(reader.manifest.roots);
  }

  /** An entry's name as a person knows it. */
  display(path: string): string {
    return path === "files" ? "." : displayPath(this.roots, path);
  }

  async entries(): Promise<Entry[]> {
    this.#entries ??= await this.reader.entries();
    return this.#entries;
  }

  /** Entries whose path starts so, without parsing the whole list. It may miss those whose names are not UTF-8. */
  async startingWith(start: string): Promise<Entry[]> {
    const isQuick = this.#entries === undefined && start.isWellFormed();
    const entries = await (isQuick ? this.reader.entries(JSON.stringify(start).slice(0, -1)) : this.entries());
    return filterPaced(entries, ({ path }) => path.startsWith(start), this.context.signal);
  }

  /** Every folder, and at least the entries whose path holds one of the ASCII `clues`, with their places checked. */
  async entriesWith(clues: string[]): Promise<Entry[]> {
    const entries = await this.reader.entries(['"folder"', '"path64"', ...clues]);
    await eachPaced(entries, entryChecker(this.manifest), this.context.signal);
    return entries;
  }

  async entry(path: string): Promise<Entry | undefined> {
    return (await this.startingWith(path)).find((entry) => entry.path === path);
  }

  /** A file's content, checked against its hash, or a link's target. */
  content(entry: Entry): Content {
    if (entry.target !== undefined) return contentOf(encodeName(entry.target));
    const isSmall = entry.size <= FRAME_BYTES;
    return { size: entry.size, chunks: () => (isSmall ? this.#readSmall(entry) : this.#readLarge(entry)) };
  }

  /** A file's content from a place on, for formats that seek. Only age vouches for such a part. */
  async *readFrom(entry: Entry, position: number, most = entry.size): AsyncGenerator<Buffer> {
    const size = Math.min(most, entry.size - position);
    if (size <= 0) return;
    for await (const part of this.reader.readPart(entry, position, size))
      yield Buffer.from(part.buffer, part.byteOffset, part.length);
  }

  async *#readSmall(entry: Entry): AsyncGenerator<Buffer> {
    const pieces: Buffer[] = [];
    for await (const piece of this.readFrom(entry, 0)) pieces.push(piece);
    const bytes = Buffer.concat(pieces);
    if (createHash("sha256").update(bytes).digest("hex") !== entry.sha256) throw wrongHash(entry);
    yield bytes;
  }

  async *#readLarge(entry: Entry): AsyncGenerator<Buffer> {
    for await (const chunk of this.reader.read(entry)) yield Buffer.from(chunk);
  }
}
