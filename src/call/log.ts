// The append-only log of who did what. Like records, it holds no file names and no contents.
import { join } from "node:path";
import { isOrigin, isTime, type Origin } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { isText, oneOf, optional, shape, tryJson } from "../system/shape.js";
import { eachPaced } from "../system/threads/pace.js";

/** One line of the store's log. */
export interface LogEntry {
  /** When the operation ended, in ISO 8601. */
  time: string;
  /** Who asked. */
  origin: Origin;
  /** What was asked: `archive`, `unarchive`, `pin` and so on. */
  action: string;
  /** The result's status, or `refused` or `failed`. */
  outcome: string;
  /** The error's code, if there was one. */
  code?: string | undefined;
  /** The workspace, if the call got as far as knowing it. */
  workspaceId?: string | undefined;
  /** The snapshot that was written, read or deleted. */
  snapshotId?: string | undefined;
  /** The workspace's path. */
  path?: string | undefined;
  /** Whether a client's hook asked. */
  hook?: true | undefined;
}

const isLogEntry = shape<LogEntry>({
  time: isTime,
  origin: isOrigin,
  action: isText,
  outcome: isText,
  code: optional(isText),
  workspaceId: optional(isText),
  snapshotId: optional(isText),
  path: optional(isText),
  hook: optional(oneOf(true)),
});

const logFile = (store: string): string => join(store, "log.jsonl");

/** One write in append mode, so that processes do not mix their lines. A line that a full disk cut is ended first. */
export function appendLog(store: string, entry: LogEntry): void {
  fs.withFile(
    logFile(store),
    "a+",
    (fd) => {
      const last = Buffer.from("\n");
      fs.readAt(fd, last, Math.max(0, Number(fs.fstat(fd).size) - 1));
      fs.writeAll(fd, Buffer.from(`${last[0] === 10 ? "" : "\n"}${JSON.stringify(entry)}\n`));
    },
    0o600,
  );
}

/** Oldest first. Damaged lines are passed over. */
export async function readLog(store: string): Promise<LogEntry[]> {
  const entries: LogEntry[] = [];
  await eachPaced(fs.ifPresent(() => fs.readFile(logFile(store)).toString().split("\n")) ?? [], (line) => {
    const entry = tryJson(line);
    if (isLogEntry(entry)) entries.push(entry);
  });
  return entries;
}
