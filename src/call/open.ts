// Opening a snapshot with the caller's key.
import { dirname, join } from "node:path";
import { type Keyring, keyForReading } from "../keys/index.js";
import type { Unwrap } from "../snapshot/archive-file.js";
import { SnapshotReader } from "../snapshot/reader.js";
import { layerFile } from "../store/layout.js";
import * as fs from "../system/fs.js";
import { filterPaced } from "../system/threads/pace.js";
import type { Captured } from "../transaction/archive/capture.js";
import { beginPhase, type Context } from "./context.js";

const keyrings = new WeakMap<Context["subject"], Promise<Keyring>>();

/** Reads the key once for each operation, so that a passphrase is asked for once. */
export function keyringOf(context: Context): Promise<Keyring> {
  const keyring = keyrings.get(context.subject) ?? keyForReading(context.keys);
  keyrings.set(context.subject, keyring);
  return keyring;
}

export function unwrapperOf(context: Context): Unwrap {
  return async (header) => (await keyringOf(context)).open(header);
}

/** Layers are looked for in the store, and then in the store that the file lies in, if that is another. */
export function findLayerFor({ store }: Context, file: string): (id: string) => string {
  return (id) =>
    [layerFile(store, id), layerFile(join(dirname(file), "../.."), id)].find(fs.exists) ?? layerFile(store, id);
}

export function withSnapshot<T>(
  context: Context,
  file: string,
  use: (reader: SnapshotReader) => Promise<T>,
): Promise<T> {
  return SnapshotReader.with(
    file,
    { unwrap: unwrapperOf(context), layerFile: findLayerFor(context, file), work: context },
    use,
  );
}

/**
 * An earlier capture, read back again so that a removal may rest on it. Nobody has watched for writers since,
 * so no file's times are trusted.
 */
export async function reloadCapture(context: Context, reader: SnapshotReader): Promise<Captured> {
  const { manifest } = reader;
  const listed = await reader.entries();
  await reader.verify(listed, beginPhase(context, "verify", manifest.counts.files, manifest.bytes));
  const isMemberOnly = (path: string): boolean => path.startsWith("git/") && !/^git\/\d+\/private(\/|$)/.test(path);
  const entries = await filterPaced(listed, ({ type, path }) => type !== "deleted" && !isMemberOnly(path));
  return { manifest, entries, storedBytes: 0, settledBefore: 0 };
}
