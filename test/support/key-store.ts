// A store for key commands, which never look inside a file: its snapshots and layer are age files of random bytes.
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Decrypter, Encrypter } from "age-encryption";
import { createArchiver } from "../../src/index.js";
import { generateKey } from "../../src/keys/age.js";
import { scratch } from "./sandbox.js";

const sizesWith = (size) => ({
  "workspaces/a/0001-0a0a0a0a.tar.zst.age": 70_000,
  "workspaces/b/0001-0b0b0b0b.tar.zst.age": 10,
  [`shared/${"c".repeat(32)}.tar.zst.age`]: size,
});

export function encryptTo(recipients, plain) {
  const encrypter = new Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  return encrypter.encrypt(plain);
}

export async function keyStore(alsoTo = [], layerSize = 1_100_000) {
  const root = scratch();
  const [store, identity] = [join(root, "store"), join(root, "keys/identity.txt")];
  const key = await generateKey();
  mkdirSync(dirname(identity));
  writeFileSync(identity, `${key.secret}\n`, { mode: 0o600 });
  const contents = new Map(
    Object.entries(sizesWith(layerSize)).map(([name, size]) => [join(store, name), randomBytes(size)]),
  );
  for (const [file, plain] of contents) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, await encryptTo([key.recipient, ...alsoTo], plain), { mode: 0o400 });
  }

  /** How many of the files age-encryption turns back into their content with these secret keys. */
  async function openedBy(...secrets) {
    const decrypter = new Decrypter();
    for (const secret of secrets) decrypter.addIdentity(secret);
    let count = 0;
    for (const [file, plain] of contents) {
      const found = await decrypter.decrypt(readFileSync(file)).catch(() => undefined);
      if (found && plain.equals(found)) count++;
    }
    return count;
  }

  const litter = () => readdirSync(root, { recursive: true }).filter((name) => /\.(tmp|lock)$/.test(name));
  const archiver = (options = {}) => createArchiver({ store, identity, config: false, ...options });
  return { root, store, identity, key, files: [...contents.keys()], openedBy, litter, archiver };
}

export function secretsIn(text) {
  return text.match(/AGE-SECRET-KEY-1\w+/g);
}
