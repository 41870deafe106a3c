// Gives a snapshot or a layer another encryption of the same plain text.

import { createHash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Keyring, Seal } from "../keys/index.js";
import { throwIfAborted, WsArchiveError } from "../report/errors.js";
import { ignoring } from "../report/expected.js";
import { quote } from "../report/text.js";
import * as fs from "../system/fs.js";
import { CHUNK_SIZE, createEncryptor, openPayload, type Payload, readHeader, readPayload } from "./payload.js";
import { replaceFile } from "./rewrite.js";

const BLOCK_SIZE = 16 * CHUNK_SIZE;

export interface Reencryption {
  /** Opens the file as it is, and the copy. */
  keyring: Keyring;
  /** The copy's header and file key, given the file's own. */
  reseal(old: Seal): Promise<Seal>;
  signal?: AbortSignal | undefined;
  /** Told how many more plain bytes have been copied. */
  onBytes?(bytes: number): void;
}

/** The plain text stays byte for byte, because snapshots hold offsets into layers. So that is what is compared. */
export function reencrypt(path: string, job: Reencryption): Promise<void> {
  return replaceFile(path, path, async (copy) => {
    const written = await withPayload(path, job.keyring, async (payload, old) =>
      writeCopy(payload, copy, await job.reseal(old), job),
    );
    const reading = withPayload(copy, job.keyring, (payload) => eachBlock(payload, job, () => nextTurn()));
    if ((await reading.catch(ignoring(["DAMAGED", "KEY_MISMATCH"]))) === written) return;
    const message = `the new copy of ${quote(path)} did not read back as it was written`;
    throw new WsArchiveError("IO", message, "check the disk, then run it again", { paths: [path] });
  });
}

async function withPayload<T>(
  path: string,
  keyring: Keyring,
  use: (payload: Payload, seal: Seal) => Promise<T>,
): Promise<T> {
  const fd = fs.open(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const header = readHeader(fd);
    const fileKey = await keyring.open(header);
    return await use(openPayload(fd, header.length, fileKey), { header, fileKey });
  } finally {
    fs.close(fd);
  }
}

/** Returns the hash of the plain text. */
async function writeCopy(payload: Payload, path: string, seal: Seal, job: Reencryption): Promise<string> {
  const fd = fs.open(path, "wx", 0o600);
  try {
    const encryptor = createEncryptor(seal.fileKey);
    const write = (pieces: Uint8Array[]): Promise<void> => fs.writeAllAsync(fd, Buffer.concat(pieces));
    await write([seal.header, encryptor.nonce]);
    const hash = await eachBlock(payload, job, async (block) => {
      await write(encryptor.push(block));
      job.onBytes?.(block.length);
    });
    await write(encryptor.finish());
    await fs.fsync(fd);
    return hash;
  } finally {
    fs.close(fd);
  }
}

/** Returns the hash of the plain text. */
async function eachBlock(
  payload: Payload,
  { signal }: Reencryption,
  visit: (block: Uint8Array) => Promise<void>,
): Promise<string> {
  const hash = createHash("sha256");
  const buffer = new Uint8Array(Math.min(BLOCK_SIZE, payload.size));
  for (let offset = 0; offset < payload.size; offset += BLOCK_SIZE) {
    throwIfAborted(signal);
    const block = buffer.subarray(0, payload.size - offset);
    readPayload(payload, offset, block);
    hash.update(block);
    await visit(block);
  }
  return hash.digest("hex");
}
