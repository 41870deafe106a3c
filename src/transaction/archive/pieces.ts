// Git's members as pieces that checkpoints can share by their hashes: the pack in parts, and each LFS object whole.
import { createHash } from "node:crypto";
import { basename } from "node:path";
import { cutPack } from "../../git/capture/parts.js";
import type { GitMember } from "../../git/capture/types.js";
import { blankEntry, type Entry } from "../../snapshot/entry.js";
import { partName } from "../../snapshot/tar.js";
import { chunksOf } from "../../system/chunks.js";

interface Piece {
  entry: Entry;
  chunks: AsyncIterable<Uint8Array>;
}

/** What layers hold, by hash. It grows while a layer is written. */
type Stored = ReadonlyMap<string, { size: number }>;

/** Holds in memory only the pieces that no layer has, and few of those. */
export class GitPieces {
  /** Of all pieces so far, in order. */
  readonly entries: Entry[] = [];
  readonly #source: AsyncGenerator<Piece>;
  readonly #stored: Stored;
  readonly #waiting: Piece[] = [];

  constructor(members: AsyncIterable<GitMember> | GitMember[], stored: Stored) {
    this.#source = piecesOf(members, stored);
    this.#stored = stored;
  }

  /** Reads on until the pieces that no layer has total `bytes`. False if all of them are less. */
  async gather(bytes: number): Promise<boolean> {
    for (let total = 0; total < bytes; ) {
      const { done, value } = await this.#source.next();
      if (done) return false;
      this.entries.push(value.entry);
      if (this.#stored.has(value.entry.sha256 as string)) continue;
      this.#waiting.push(value);
      total += value.entry.size;
    }
    return true;
  }

  /** All that no layer has, to be written to one. An empty one has no place, and stays for `members`. */
  async *lacking(): AsyncGenerator<Piece> {
    do {
      for (const piece of this.#waiting.splice(0)) {
        if (piece.entry.size > 0 && !this.#stored.has(piece.entry.sha256 as string)) yield piece;
      }
    } while (await this.gather(1));
  }

  /** Once the entries have their places. */
  members(): (Entry | GitMember)[] {
    return this.entries.map((entry) => {
      if (entry.layer !== undefined) return entry;
      const chunks = this.#waiting.find((piece) => piece.entry === entry)?.chunks ?? chunksOf(new Uint8Array(0));
      return { name: entry.path, size: entry.size, chunks };
    });
  }

  async close(): Promise<void> {
    await this.#source.return(undefined);
  }
}

async function* piecesOf(members: AsyncIterable<GitMember> | GitMember[], stored: Stored): AsyncGenerator<Piece> {
  async function piece(path: string, size: number, chunks: Piece["chunks"]): Promise<Piece> {
    // An LFS object is named by its hash, so one that is stored need not be read.
    const hash = stored.get(basename(path))?.size === size ? undefined : createHash("sha256");
    if (hash) for await (const chunk of chunks) hash.update(chunk);
    return { entry: { ...blankEntry(path, "file"), size, sha256: hash?.digest("hex") ?? basename(path) }, chunks };
  }
  for await (const { name, size, chunks } of members) {
    if (size !== undefined) {
      yield await piece(name, size, chunks);
      continue;
    }
    let index = 0;
    for await (const part of cutPack(chunks)) yield await piece(partName(name, index++), part.length, chunksOf(part));
  }
}
