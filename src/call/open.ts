// Opening a snapshot with the caller's key.

import { dirname, join } from "node:path";
import { type Keyring, keyForReading } from "../keys/index.js";
import type { Unwrap } from "../snapshot/archive-file.js";
import { SnapshotReader } from "../snapshot/reader.js";
import {
  type LayerCheck,
  type LayerChecks,
  type SnapshotCheck,
  type Verification,
  verifyLayer,
  verifySnapshot,
} from "../snapshot/verify.js";
import { layerFile } from "../store/layout.js";
import * as fs from "../system/fs.js";
import { beginPhase, type Context } from "./context.js";

const keyrings = new WeakMap<Context["keys"], Promise<Keyring>>();

/** Reads the key once for each operation, so that a passphrase is asked for once. */
export function keyringOf(context: Context): Promise<Keyring> {
  const keyring = keyrings.get(context.keys) ?? keyForReading(context.keys);
  keyrings.set(context.keys, keyring);
  // The first archive may make the key while this call waits for the store.
  keyring.catch(() => keyrings.delete(context.keys));
  return keyring;
}

const fileKeys = new WeakMap<Context["keys"], Map<string, Uint8Array>>();

/** For a listing, which asks for no passphrase, and may open each of hundreds of snapshots more than once. */
export function forListing(context: Context): Context {
  const keys = { identity: context.keys.identity };
  fileKeys.set(keys, new Map());
  return { ...context, keys, subject: {} };
}

export function unwrapperOf(context: Context): Unwrap {
  return async (header) => {
    const [known, name] = [fileKeys.get(context.keys), Buffer.from(header).toString("latin1")];
    const fileKey = known?.get(name) ?? (await (await keyringOf(context)).open(header));
    known?.set(name, fileKey);
    return fileKey;
  };
}

/** Layers are looked for in the store, and then in the store that the file lies in, if that is another. */
export function findLayerFor({ store }: Context, file: string): (id: string) => string {
  return (id) =>
    [layerFile(store, id), layerFile(join(dirname(file), "../.."), id)].find(fs.exists) ?? layerFile(store, id);
}

/** How to read or verify a file with the caller's key and layers, and with progress. */
export function verificationOf(context: Context, file: string): Verification {
  const begin = (files: number, bytes: number) => beginPhase(context, "verify", files, bytes);
  return { unwrap: unwrapperOf(context), layerFile: findLayerFor(context, file), work: context, begin };
}

export function withSnapshot<T>(
  context: Context,
  file: string,
  use: (reader: SnapshotReader) => Promise<T>,
): Promise<T> {
  return SnapshotReader.with(file, verificationOf(context, file), use);
}

/** Verifies it, with damage as a finding and not an error. Without `layers`, only its own file is read. */
export function checkSnapshot(context: Context, file: string, layers?: LayerChecks): Promise<SnapshotCheck> {
  return verifySnapshot(file, { ...verificationOf(context, file), layers, tolerant: true });
}

export function checkLayer(context: Context, file: string, layers: LayerChecks): Promise<LayerCheck> {
  return verifyLayer(file, { ...verificationOf(context, file), layers, tolerant: true });
}
