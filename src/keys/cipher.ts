// ChaCha20-Poly1305. The runtime's own is several times faster, but Bun and Electron lack it.
import { createCipheriv, createDecipheriv, getCiphers } from "node:crypto";
import { chacha20poly1305 } from "@noble/ciphers/chacha.js";

export const TAG_SIZE = 16;

const NAME = "chacha20-poly1305";
const OPTIONS = { authTagLength: TAG_SIZE };
const isNative = getCiphers().includes(NAME);

/** The ciphertext and its tag, in pieces that share no memory with `plain`. */
export function encrypt(key: Uint8Array, nonce: Uint8Array, plain: Uint8Array): Uint8Array[] {
  if (!isNative) return [chacha20poly1305(key, nonce).encrypt(plain)];
  const cipher = createCipheriv(NAME, key, nonce, OPTIONS);
  const text = cipher.update(plain);
  cipher.final();
  return [text, cipher.getAuthTag()];
}

/** The plain text, or undefined if the tag does not match. */
export function decrypt(key: Uint8Array, nonce: Uint8Array, sealed: Uint8Array): Uint8Array | undefined {
  if (sealed.length < TAG_SIZE) return undefined;
  try {
    if (!isNative) return chacha20poly1305(key, nonce).decrypt(sealed);
    const decipher = createDecipheriv(NAME, key, nonce, OPTIONS);
    decipher.setAuthTag(sealed.subarray(-TAG_SIZE));
    const plain = decipher.update(sealed.subarray(0, -TAG_SIZE));
    decipher.final();
    return plain;
  } catch {
    return undefined;
  }
}
