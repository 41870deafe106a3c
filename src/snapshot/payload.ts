// What follows the header of an age file: a nonce, then chunks of 64 KiB that are encrypted one by one, the last
// marked as final. age-encryption can only stream them; this reads any range. It runs in workers too, so it is
// synchronous and does not import that package.
import { hkdfSync, randomBytes } from "node:crypto";
import { decrypt, encrypt, TAG_SIZE } from "../keys/cipher.js";
import { damaged } from "../report/errors.js";
import { formatCount } from "../report/text.js";
import * as fs from "../system/fs.js";

/** Plain bytes in each chunk but the last. */
export const CHUNK_SIZE = 64 * 1024;
export const LONGEST_HEADER = 1024 * 1024;

const SEALED_SIZE = CHUNK_SIZE + TAG_SIZE;
const NONCE_SIZE = 16;
const CHUNKS_PER_READ = 16;
const VERSION_LINE = "age-encryption.org/v1\n";
const MAC_LINE = "\n--- ";

let readBuffer: Buffer | undefined;

export interface Encryptor {
  /** Goes between the header and the first chunk. */
  nonce: Uint8Array;
  /** Returns the bytes to write next. `plain` may be reused afterwards. */
  push(plain: Uint8Array): Uint8Array[];
  /** Returns the last bytes to write. */
  finish(): Uint8Array[];
}

/** An open payload. It can be posted to a worker. */
export interface Payload {
  fd: number;
  /** The file offset of the first chunk. */
  start: number;
  /** The count of plain bytes. */
  size: number;
  key: Uint8Array;
  /** Whether the chunk that ends at `size` is the final one. Only a cut payload's is not. */
  complete: boolean;
}

export function createEncryptor(fileKey: Uint8Array): Encryptor {
  const nonce = randomBytes(NONCE_SIZE);
  const key = deriveKey(fileKey, nonce);
  // A chunk waits here until more bytes show that it is not the final one.
  const held = new Uint8Array(CHUNK_SIZE);
  let heldSize = 0;
  let index = 0;
  let finished = false;

  function seal(chunk: Uint8Array, final: boolean): Uint8Array[] {
    return encrypt(key, chunkNonce(index++, final), chunk);
  }

  function checkOpen(): void {
    if (finished) throw new Error("the payload is already finished");
  }

  function push(plain: Uint8Array): Uint8Array[] {
    checkOpen();
    const pieces: Uint8Array[] = [];
    let at = 0;
    if (heldSize > 0 && heldSize + plain.length > CHUNK_SIZE) {
      at = CHUNK_SIZE - heldSize;
      held.set(plain.subarray(0, at), heldSize);
      pieces.push(...seal(held, false));
      heldSize = 0;
    }
    for (; plain.length - at > CHUNK_SIZE; at += CHUNK_SIZE) {
      pieces.push(...seal(plain.subarray(at, at + CHUNK_SIZE), false));
    }
    held.set(plain.subarray(at), heldSize);
    heldSize += plain.length - at;
    return pieces;
  }

  function finish(): Uint8Array[] {
    checkOpen();
    finished = true;
    return seal(held.subarray(0, heldSize), true);
  }

  return { nonce, push, finish };
}

/** The bytes of the header, through the line of its MAC. Only opening it with a key shows that they are intact. */
export function readHeader(fd: number): Uint8Array {
  for (let length = 4096; length <= LONGEST_HEADER; length *= 16) {
    const buffer = Buffer.alloc(length);
    const bytes = buffer.subarray(0, fs.readAt(fd, buffer, 0));
    if (bytes.length === 0) throw damaged("the file is empty");
    if (!VERSION_LINE.startsWith(bytes.toString("latin1", 0, VERSION_LINE.length))) {
      throw damaged("it does not begin like an age file");
    }
    const mac = bytes.indexOf(MAC_LINE);
    const end = mac < 0 ? -1 : bytes.indexOf("\n", mac + 1);
    if (end >= 0) return new Uint8Array(bytes.subarray(0, end + 1));
    if (bytes.length < length) break;
  }
  throw damaged("its age header has no end");
}

/** It does not wait on a named pipe that has the file's name. */
export function headerOfFile(path: string): Uint8Array {
  return fs.withFile(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK, readHeader);
}

/** Opens a whole payload. A file that was cut or extended, anywhere, is DAMAGED. */
export function openPayload(fd: number, headerLength: number, fileKey: Uint8Array): Payload {
  const { sealedSize, ...place } = locate(fd, headerLength, fileKey);
  const payload = endingAt(place, sealedSize);
  if (payload === undefined) throw damaged("it is cut short, or its last bytes are corrupt");
  return payload;
}

/** Opens what is left of a payload: every whole chunk that is there. Each is still checked when it is read. */
export function openCutPayload(fd: number, headerLength: number, fileKey: Uint8Array): Payload {
  const { sealedSize, ...place } = locate(fd, headerLength, fileKey);
  const chunks = Math.floor(sealedSize / SEALED_SIZE);
  const whole = endingAt(place, sealedSize) ?? endingAt(place, chunks * SEALED_SIZE);
  return whole ?? { ...place, size: chunks * CHUNK_SIZE, complete: false };
}

/** Fills `into` with the plain bytes at `offset`. No byte is handed over before its chunk is authenticated. */
export function readPayload(payload: Payload, offset: number, into: Uint8Array): void {
  const { fd, start, size, key, complete } = payload;
  const end = offset + into.length;
  if (!Number.isSafeInteger(offset) || offset < 0 || end > size) throw damaged("it refers to data beyond its end");
  if (into.length === 0) return;
  const chunks = Math.ceil(size / CHUNK_SIZE);
  const first = Math.floor(offset / CHUNK_SIZE);
  const limit = Math.ceil(end / CHUNK_SIZE);
  const sealedEnd = Math.min(limit * SEALED_SIZE, size + chunks * TAG_SIZE);
  readBuffer ??= Buffer.allocUnsafeSlow(CHUNKS_PER_READ * SEALED_SIZE);
  let batch = readBuffer;
  for (let index = first; index < limit; index++) {
    const slot = ((index - first) % CHUNKS_PER_READ) * SEALED_SIZE;
    const position = index * SEALED_SIZE;
    if (slot === 0) {
      batch = readBuffer.subarray(0, sealedEnd - position);
      if (fs.readAt(fd, batch, start + position) < batch.length) throw damaged("it is cut short");
    }
    const nonce = chunkNonce(index, complete && index === chunks - 1);
    const plain = decrypt(key, nonce, batch.subarray(slot, slot + SEALED_SIZE));
    if (plain === undefined) throw damaged(`the 64 KiB at byte ${formatCount(start + position)} are corrupt`);
    const base = index * CHUNK_SIZE;
    into.set(plain.subarray(Math.max(0, offset - base), end - base), Math.max(0, base - offset));
  }
}

type Place = Pick<Payload, "fd" | "start" | "key">;

function locate(fd: number, headerLength: number, fileKey: Uint8Array): Place & { sealedSize: number } {
  const nonce = new Uint8Array(NONCE_SIZE);
  if (fs.readAt(fd, nonce, headerLength) < NONCE_SIZE) throw damaged("it is cut short after its header");
  const start = headerLength + NONCE_SIZE;
  return { fd, start, key: deriveKey(fileKey, nonce), sealedSize: Math.max(0, Number(fs.fstat(fd).size) - start) };
}

/** The payload, if a final chunk ends exactly `sealedSize` bytes after its start. */
function endingAt(place: Place, sealedSize: number): Payload | undefined {
  if (sealedSize < TAG_SIZE) return undefined;
  const index = Math.ceil(sealedSize / SEALED_SIZE) - 1;
  const sealed = new Uint8Array(sealedSize - index * SEALED_SIZE);
  if (fs.readAt(place.fd, sealed, place.start + index * SEALED_SIZE) < sealed.length) return undefined;
  const plain = decrypt(place.key, chunkNonce(index, true), sealed);
  // age allows an empty final chunk only in an empty payload.
  if (plain === undefined || (plain.length === 0 && index > 0)) return undefined;
  return { ...place, size: index * CHUNK_SIZE + plain.length, complete: true };
}

function deriveKey(fileKey: Uint8Array, nonce: Uint8Array): Uint8Array {
  return new Uint8Array(hkdfSync("sha256", fileKey, nonce, "payload", 32));
}

export function chunkNonce(index: number, final: boolean): Uint8Array {
  const nonce = Buffer.alloc(12);
  nonce.writeUIntBE(index, 5, 6);
  nonce[11] = final ? 1 : 0;
  return nonce;
}
