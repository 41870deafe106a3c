// Keys and headers, all by age-encryption. Its errors can quote a secret key, so none is kept as a cause.
//
// The package streams a payload at a quarter of node:crypto's speed and cannot read a range, so snapshot/payload.ts does
// that part and needs the file key. `decryptHeader` is the public way to it, and serves for reading. For writing there
// is none when the secret key is locked or somebody else's, so a recipient that wraps no key looks on, and
// `extendHeader` overwrites the key that the package drew. Neither is documented: the package is pinned, and
// test/snapshot/assumptions.test.ts fails if either stops working.
import { createHmac } from "node:crypto";
import type { Decrypter, Encrypter, Recipient, Stanza } from "age-encryption";
import { damaged } from "../report/errors.js";

/** The start of a new age file, and the key for its payload. */
export interface Seal {
  header: Uint8Array;
  fileKey: Uint8Array;
}

/** A secret key and the public key that belongs to it. */
export interface KeyPair {
  secret: string;
  recipient: string;
}

type Secret = Pick<KeyPair, "secret">;

/** The payload of an empty file: a nonce and a tag. */
const EMPTY_PAYLOAD = 32;
/** The type of a stanza of our own, which age passes over. See `markOf`. */
const MARK = "ws-archive-reader";
const NO_MATCH = Symbol("no match");

const decrypters = new WeakMap<Secret, Decrypter>();

/**
 * Loading takes long enough to show in commands that need no key.
 * @internal Left out of the declarations: that package's types do not check without the DOM's.
 */
export function loadAge(): Promise<typeof import("age-encryption")> {
  return import("age-encryption");
}

export async function generateKey(postQuantum = false): Promise<KeyPair> {
  const age = await loadAge();
  const secret = await (postQuantum ? age.generateHybridIdentity() : age.generateX25519Identity());
  return { secret, recipient: await age.identityToRecipient(secret) };
}

/** For a public key. */
export function isPostQuantum(recipient: string): boolean {
  return /^age1(tag)?pq1/.test(recipient);
}

/** Undefined if `secret` is not a valid secret key. */
export async function recipientOf(secret: string): Promise<string | undefined> {
  return (await loadAge()).identityToRecipient(secret).catch(() => undefined);
}

/** Whether a file can be encrypted to `text`. Some well-formed keys fail only when they are used. */
export async function isRecipient(text: string): Promise<boolean> {
  const encrypter = new (await loadAge()).Encrypter();
  try {
    encrypter.addRecipient(text);
    await headerOf(encrypter);
    return true;
  } catch {
    return false;
  }
}

export async function makeHeader(recipients: [string, ...string[]]): Promise<Seal> {
  const age = await loadAge();
  const all = [...new Set(recipients)];
  let fileKey = new Uint8Array();
  const witness: Recipient = {
    wrapFileKey(key) {
      fileKey = new Uint8Array(key);
      return all.length > 1 ? all.map((one) => new age.Stanza([MARK, markOf(key, one)], new Uint8Array())) : [];
    },
  };
  const encrypter = new age.Encrypter();
  for (const recipient of [...all, witness]) encrypter.addRecipient(recipient);
  return { header: await headerOf(encrypter), fileKey };
}

/** Whether a header that has been opened says that it is for `recipient`. One for a single key says nothing. */
export function isMarkedFor({ header, fileKey }: Seal, recipient: string): boolean {
  return Buffer.from(header).includes(`\n-> ${MARK} ${markOf(fileKey, recipient)}\n`);
}

/** How many keys a header is for. */
export function countKeys(header: Uint8Array): number {
  const [, ...stanzas] = Buffer.from(header).toString("latin1").split("\n-> ");
  return stanzas.filter((stanza) => !stanza.startsWith(`${MARK} `)).length;
}

/**
 * age's own stanzas do not show whom they are for, but a snapshot may reuse only a layer that all its recipients can
 * open. A mark shows that to whoever has the file key, and nothing to anyone else.
 */
function markOf(fileKey: Uint8Array, recipient: string): string {
  return createHmac("sha256", fileKey).update(`${MARK} ${recipient}`).digest("hex").slice(0, 32);
}

/** A header for the same file key, which `recipient` opens as well as everyone who could open it before. */
export async function extendHeader({ header, fileKey }: Seal, recipient: string): Promise<Seal> {
  const age = await loadAge();
  let present: Stanza[] = [];
  const decrypter = new age.Decrypter();
  decrypter.addIdentity({
    unwrapFileKey(stanzas: Stanza[]) {
      present = stanzas;
      return fileKey;
    },
  });
  await decrypter.decryptHeader(header);
  const encrypter = new age.Encrypter();
  // The package takes no file key, but the recipients after this one, and the MAC, use the array that it is handed.
  encrypter.addRecipient({
    wrapFileKey(drawn) {
      drawn.set(fileKey);
      return [...present, new age.Stanza([MARK, markOf(fileKey, recipient)], new Uint8Array())];
    },
  });
  encrypter.addRecipient(recipient);
  return { header: await headerOf(encrypter), fileKey };
}

/** Given anything but a stream, the package loads Node's HTTP client, which blocks the event loop for 40 ms. */
async function headerOf(encrypter: Encrypter): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  const nothing = new ReadableStream<Uint8Array>({ start: (controller) => controller.close() });
  for await (const chunk of await encrypter.encrypt(nothing)) chunks.push(chunk);
  return new Uint8Array(Buffer.concat(chunks).subarray(0, -EMPTY_PAYLOAD));
}

/** The file key, or undefined if the header is for none of `keys`. DAMAGED if it is malformed or was altered. */
export async function openHeader(header: Uint8Array, keys: readonly Secret[]): Promise<Uint8Array | undefined> {
  for (const key of keys) {
    try {
      return await (await decrypterOf(key)).decryptHeader(header);
    } catch (error) {
      if (error !== NO_MATCH) throw damaged("its age header is corrupt");
    }
  }
  return undefined;
}

/** Making one costs as much as opening a header, and a listing opens hundreds. */
async function decrypterOf(key: Secret): Promise<Decrypter> {
  const known = decrypters.get(key);
  if (known) return known;
  const decrypter = new (await loadAge()).Decrypter();
  decrypter.addIdentity(key.secret);
  decrypter.addIdentity({ unwrapFileKey: () => Promise.reject(NO_MATCH) });
  decrypters.set(key, decrypter);
  return decrypter;
}
