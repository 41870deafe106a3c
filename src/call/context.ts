// What every operation is given.

import type { KeyOptions } from "../keys/index.js";
import type { Notice } from "../report/errors.js";
import type { Origin } from "../snapshot/manifest.js";
import type { Work } from "../system/threads/work.js";
import type { LogEntry } from "./log.js";
import type { Settings } from "./settings.js";

/** How far a step of an operation is. */
export interface Progress {
  /** The step, such as `scan`, `capture`, `verify`, `remove` or `restore`. A step can recur. */
  phase: string;
  /** Files done in this step. */
  files: number;
  /** Bytes done in this step. */
  bytes: number;
  /** Files to do in this step; 0 while that is unknown. */
  totalFiles: number;
  /** Bytes to do in this step; 0 while that is unknown. */
  totalBytes: number;
  /** The workspace that the step concerns, once that is known. */
  path?: string | undefined;
  /** In the step `wait`, which begins once a lock has been waited for for two seconds: who holds it, in words. */
  waitingFor?: string | undefined;
}

/** What every call takes. */
export interface CallOptions {
  /** Who asks. Set it in code, never from what a model wrote. The default is the archiver's. */
  origin?: Origin | undefined;
  /** Stops the call with the error `ABORTED`. Once deletion has begun, the call finishes instead. */
  signal?: AbortSignal | undefined;
  /** Called often while the call runs. What it throws is ignored. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

/** What every result has. */
export interface WithNotices {
  /** What a person should be told, such as that a key was made. */
  notices: Notice[];
}

export interface Context extends Work {
  settings: Settings;
  store: string;
  keys: KeyOptions;
  origin: Origin;
  onProgress: CallOptions["onProgress"];
  /** These go into the result, or onto the error. */
  notices: Notice[];
  /** What the log will say that the operation was about. Operations fill it in as they learn it. */
  subject: Pick<LogEntry, "workspaceId" | "snapshotId" | "path" | "hook">;
}

/** Begins a step whose progress is reported. */
export function beginPhase(context: Context, phase: string, totalFiles = 0, totalBytes = 0): Work {
  const { pool, signal, onProgress } = context;
  const progress: Progress = { phase, files: 0, bytes: 0, totalFiles, totalBytes };
  function advance(files: number, bytes: number): void {
    progress.files = Math.min(progress.files + files, totalFiles || Number.POSITIVE_INFINITY);
    progress.bytes = Math.min(progress.bytes + bytes, totalBytes || Number.POSITIVE_INFINITY);
    try {
      onProgress?.({ ...progress, path: context.subject.path });
    } catch {
      // A fault in a progress bar must not stop a removal halfway.
    }
  }
  advance(0, 0);
  return { pool, signal, advance };
}

/** The context for steps that must run to their end. */
export function unstoppable(context: Context): Context {
  return { ...context, signal: undefined };
}
