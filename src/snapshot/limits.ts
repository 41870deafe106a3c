// What a snapshot may hold. docs/format.md states the same figures.
import { getHeapStatistics } from "node:v8";
import { WsArchiveError } from "../report/errors.js";
import { formatCount } from "../report/text.js";

export const LIMITS = {
  /** A frame's content, the manifest, and a numbered part. */
  partBytes: 16 << 20,
  frames: 8_000_000,
  workspaceEntries: 5_000_000,
  /** Has room for deleted paths and git's members beside what is on disk. */
  listEntries: 10_000_000,
  workspaceBytes: 4e12,
  pathBytes: 4095,
} as const;

/** The content of the frames that this writer makes: small enough that a few for each core fit in memory. */
export const FRAME_BYTES = 2 << 20;

/** Entries are held in memory. This refuses while there is still room, where the runtime would later crash. */
export function requireHeapRoom(entries: number): void {
  if (entries < 100_000 || process.versions.bun) return;
  const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
  if (used < limit * 0.65) return;
  throw new WsArchiveError(
    "LIMIT",
    `more than ${formatCount(entries)} entries do not fit in the memory that Node may use`,
    "raise that limit, as in NODE_OPTIONS=--max-old-space-size=8192, and run it again",
  );
}
