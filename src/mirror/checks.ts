// What a file must pass before it enters a store or a remote, and what is done about those that fail.

import type { Context } from "../call/context.js";
import { unwrapperOf } from "../call/open.js";
import { damaged, WsArchiveError } from "../report/errors.js";
import { formatCount } from "../report/text.js";
import { readRange, type Unwrap, withArchiveFile } from "../snapshot/archive-file.js";
import type { LayerManifest, Manifest } from "../snapshot/manifest.js";
import type { Work } from "../system/threads/work.js";
import type { FileId } from "./names.js";

const MOST_NOTICES = 20;
const OF_ONE_FILE = ["KEY_MISMATCH", "REMOTE_COLD"];

/** Decrypts and decompresses every byte, those between the members too. */
export function readWhole(path: string, unwrap: Unwrap, work: Work): Promise<Manifest | LayerManifest> {
  return withArchiveFile(path, unwrap, work, async (file) => {
    for await (const _ of readRange(file, 0, file.frames.tarSize, work));
    return file.manifest;
  });
}

export async function requireLayer(context: Context, path: string): Promise<void> {
  if ((await readWhole(path, unwrapperOf(context), context)).kind !== "layer") throw damaged("it is no layer");
}

/** Whoever can write to a bucket or a store can give one snapshot another's name. */
export function requireManifestOf(manifest: Manifest | LayerManifest, { workspaceId, id }: FileId): Manifest {
  if (manifest.kind === "snapshot" && manifest.workspace === workspaceId && manifest.snapshot === id) return manifest;
  throw damaged("it is not the snapshot that its name says");
}

/** Returns an error that concerns one file, so that the others can go on. Throws any other. */
export function faultOfFile(error: unknown): WsArchiveError {
  if (error instanceof WsArchiveError && (error.kind === "damaged" || OF_ONE_FILE.includes(error.code))) return error;
  throw error;
}

/** The same error, with `what` in place of "the snapshot". Damage gets the hint that is given. */
export function blame(error: WsArchiveError, what: string, hint: string): WsArchiveError {
  const { code, message, paths } = error;
  const named = message.includes("the snapshot") ? message.replace("the snapshot", () => what) : `${what}: ${message}`;
  return new WsArchiveError(code, named, code === "DAMAGED" ? hint : error.hint, { paths, cause: error });
}

/** Throws the first fault, if there is one. Notices name the others, and what was `done` all the same. */
export function throwFaults({ notices }: Context, faults: Iterable<WsArchiveError>, done: string | undefined): void {
  const [first, ...others] = new Set(faults);
  if (first === undefined) return;
  if (done !== undefined) notices.push({ code: "partly-done", message: done });
  for (const { message } of others.slice(0, MOST_NOTICES))
    notices.push({ code: "also-failed", message: `Also failed: ${message}.` });
  if (others.length > MOST_NOTICES)
    notices.push({ code: "also-failed", message: `${formatCount(others.length - MOST_NOTICES)} more failed.` });
  throw first;
}
