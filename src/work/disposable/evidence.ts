// What the rows of the table in index.ts go by, and where it is read from: a snapshot or the disk.
import { DAMAGE, FORBIDDEN, ignoring } from "../../report/expected.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import type { Work } from "../../system/threads/work.js";
import { fillFromFile, hashEntries } from "../../tree/read-file.js";

/** What cannot be read is no evidence, and gives undefined. */
export interface Files {
  read(file: Entry): Promise<Buffer | undefined>;
  /** The SHA-256 of files whose entries lack it. */
  hash(files: Entry[]): Promise<string[] | undefined>;
}

export interface Evidence extends Files {
  /** Every folder, and the files whose names some row looks for. Never one that a snapshot lists without content. */
  at(path: string): Entry | undefined;
}

/** A tool that pauses for longer than this, in microseconds, is taken to have finished. */
export const PAUSE = 1e6;
const LARGEST = 16 << 20;

export function filesOfSnapshot(reader: SnapshotReader): Files {
  async function read(file: Entry): Promise<Buffer> {
    const parts: Uint8Array[] = [];
    if (file.offset !== undefined) for await (const part of reader.readPart(file, 0, file.size)) parts.push(part);
    return Buffer.concat(parts);
  }
  return {
    read: async (file) => (isSmallFile(file) ? read(file).catch(ignoring(DAMAGE)) : undefined),
    hash: async () => undefined,
  };
}

export function filesOnDisk(work: Work, areas: Area[]): Files {
  async function read(file: Entry): Promise<Buffer | undefined> {
    const bytes = Buffer.alloc(file.size);
    return fillFromFile(areas, file, bytes) ? bytes : undefined;
  }
  return {
    read: async (file) => (isSmallFile(file) ? read(file).catch(ignoring(FORBIDDEN)) : undefined),
    hash: (files) => hashEntries(work, areas, files, "content").catch(ignoring(FORBIDDEN, ["ACTIVE"])),
  };
}

function isSmallFile({ type, size }: Entry): boolean {
  return type === "file" && size <= LARGEST;
}
