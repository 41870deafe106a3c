// A passphrase on a key file, as `age -p` sets it. The package's own scrypt holds the event loop for over a second,
// so its stanza is made here, with Node's, which runs in the thread pool.
import { randomBytes, scrypt } from "node:crypto";
import type { Identity, Recipient, Stanza } from "age-encryption";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { decodeSaved } from "../system/saved.js";
import { loadAge } from "./age.js";
import { decrypt, encrypt } from "./cipher.js";

const WORK_FACTOR = 18;
/** 1 GiB of memory. */
const HIGHEST_WORK_FACTOR = 20;
const LABEL = "age-encryption.org/v1/scrypt";
const VERSION_LINE = "age-encryption.org/v1\n";
const ARMOR = /-----BEGIN AGE ENCRYPTED FILE-----([^-]*)/;
const ZERO_NONCE = new Uint8Array(12);

/** The age file that `bytes` are, with any armor taken off, or undefined if they are not encrypted. */
export function encryptedContent(bytes: Buffer): Buffer | undefined {
  if (bytes.toString("latin1", 0, VERSION_LINE.length) === VERSION_LINE) return bytes;
  const base64 = ARMOR.exec(decodeSaved(bytes).replace(/^[ \t]*#.*/gm, ""))?.[1];
  return base64 === undefined ? undefined : Buffer.from(base64.replace(/\s/g, ""), "base64");
}

export async function armored(content: Uint8Array): Promise<string> {
  return (await loadAge()).armor.encode(content);
}

/** An armored age file, which survives a password manager or a printer. */
export async function protect(text: string, passphrase: string): Promise<Buffer> {
  const age = await loadAge();
  const recipient: Recipient = {
    async wrapFileKey(fileKey) {
      const salt = randomBytes(16);
      const body = Buffer.concat(encrypt(await stretch(passphrase, salt, WORK_FACTOR), ZERO_NONCE, fileKey));
      return [new age.Stanza(["scrypt", salt.toString("base64").replaceAll("=", ""), String(WORK_FACTOR)], body)];
    },
  };
  const encrypter = new age.Encrypter();
  encrypter.addRecipient(recipient);
  return Buffer.from(await armored(await encrypter.encrypt(text)));
}

/** The text of the protected file at `path`. The passphrase is asked for only if the header is sound. */
export async function unprotect(content: Uint8Array, path: string, passphrase: () => Promise<string>): Promise<string> {
  let failure: unknown;
  async function unwrap(stanzas: Stanza[]): Promise<Uint8Array> {
    const { salt, workFactor, body } = readStanza(stanzas, path);
    const fileKey = decrypt(await stretch(await passphrase(), salt, workFactor), ZERO_NONCE, body);
    if (fileKey !== undefined) return fileKey;
    const hint = "run it again with the right passphrase, or name another key with --identity";
    throw new WsArchiveError("KEY_LOCKED", `wrong passphrase for ${quote(path)}`, hint, { paths: [path] });
  }
  const identity: Identity = {
    unwrapFileKey: (stanzas) =>
      unwrap(stanzas).catch((error) => {
        failure = error;
        return null;
      }),
  };
  const decrypter = new (await loadAge()).Decrypter();
  decrypter.addIdentity(identity);
  try {
    return decodeSaved(await decrypter.decrypt(content));
  } catch {
    throw failure ?? unusable(path, "is damaged");
  }
}

function readStanza(stanzas: Stanza[], path: string): { salt: Buffer; workFactor: number; body: Uint8Array } {
  const stanza = stanzas.find(({ args }) => args[0] === "scrypt");
  if (stanza === undefined) throw unusable(path, "is encrypted to another key, not with a passphrase");
  const [, salt, factor] = /^scrypt ([A-Za-z0-9+/]{22}) ([1-9]\d*)$/.exec(stanza.args.join(" ")) ?? [];
  if (salt === undefined || stanzas.length > 1 || stanza.body.length !== 32) throw unusable(path, "is damaged");
  if (Number(factor) > HIGHEST_WORK_FACTOR) throw unusable(path, "would take more than 1 GiB of memory to unlock");
  return { salt: Buffer.from(salt, "base64"), workFactor: Number(factor), body: stanza.body };
}

function stretch(passphrase: string, salt: Uint8Array, workFactor: number): Promise<Buffer> {
  const cost = { N: 2 ** workFactor, r: 8, p: 1, maxmem: 2 ** (HIGHEST_WORK_FACTOR + 11) - 1 };
  return new Promise((resolve, reject) => {
    const labelled = Buffer.concat([Buffer.from(LABEL), salt]);
    scrypt(passphrase, labelled, 32, cost, (error, key) => (error ? reject(error) : resolve(key)));
  });
}

function unusable(path: string, problem: string): WsArchiveError {
  const hint = "put a backup of the key in its place, or name another key with --identity";
  return new WsArchiveError("KEY_INVALID", `the key file ${quote(path)} ${problem}`, hint, { paths: [path] });
}
