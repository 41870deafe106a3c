// What a file must pass before it enters a store or a remote, and what is done about those that fail.

import type { Context } from "../call/context.js";
import { findLayerFor, unwrapperOf } from "../call/open.js";
import { damaged, WsArchiveError } from "../report/errors.js";
import { formatCount } from "../report/text.js";
import type { LayerManifest, Manifest } from "../snapshot/manifest.js";
import { type Verification, verifyLayer, verifySnapshot } from "../snapshot/verify.js";
import type { FileId } from "./names.js";

const MOST_NOTICES = 20;
const OF_ONE_FILE = ["KEY_MISMATCH", "REMOTE_COLD"];

/** Verifies a layer or a snapshot, and that it is the one meant. Returns the layers that it needs. */
export async function requireSound(
  context: Context,
  path: string,
  file: FileId,
  how: Partial<Verification> = {},
): Promise<string[]> {
  const verification = { unwrap: unwrapperOf(context), layerFile: findLayerFor(context, path), work: context, ...how };
  if (file.workspaceId !== undefined)
    return requireManifestOf((await verifySnapshot(path, verification)).manifest as Manifest, file).layers;
  const { id = file.id } = await verifyLayer(path, verification);
  if (id !== file.id) throw damaged("it is not the shared layer that its name says");
  return [];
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
  const { code, message, paths, problem } = error;
  const named = problem === undefined ? `${what}: ${message}` : `${what} is damaged: ${problem}`;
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
