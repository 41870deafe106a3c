// Changes to the key file. Readers take no lock: they see the old file or the new.

import { dirname } from "node:path";
import { WsArchiveError } from "../report/errors.js";
import { ignoring, UNWRITABLE } from "../report/expected.js";
import { quote } from "../report/text.js";
import { mkdirDurably, syncPath, UNFINISHED, writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { withFileLock } from "../system/platform/lock.js";
import { addLabel, factsPath } from "./facts.js";
import { parseKeys } from "./file.js";
import { encryptedContent, protect, unprotect } from "./protection.js";
import { recipientsPath } from "./recipients.js";

/** Runs `action` as the only writer of the key file and those beside it. Inside the store's lock, never around it. */
export async function withKeyLock<T>(
  identity: string,
  signal: AbortSignal | undefined,
  action: () => Promise<T>,
): Promise<T> {
  checkWritable(identity);
  await mkdirDurably(dirname(identity));
  return withFileLock(lockPath(identity), signal, () => {
    // A killed writer's copy may hold keys without the passphrase that is about to be set.
    for (const path of [identity, recipientsPath(identity), factsPath(identity)]) {
      fs.ifPresent(() => fs.unlink(unfinished(path)));
    }
    return action();
  });
}

/** Whether a writer is at work, or was killed at it. */
export function isUnsettled(identity: string): boolean {
  return fs.exists(lockPath(identity));
}

/** Replaces the key file with `text`, protected if there is a passphrase. Needs the key's lock. */
export async function writeKeyFile(identity: string, text: string, passphrase?: string): Promise<void> {
  const { pairs } = await parseKeys(text, identity);
  const bytes = passphrase === undefined ? Buffer.from(text) : await protect(text, passphrase);
  if (passphrase !== undefined) {
    const encrypted = encryptedContent(bytes) as Buffer;
    if ((await unprotect(encrypted, identity, async () => passphrase)) !== text) {
      throw new Error("the protected key file does not read back");
    }
    await addLabel(identity, encrypted, pairs[0]);
  }
  // A link into a folder of dotfiles or secrets stays a link.
  await writeDurably(fs.canonical(identity), bytes);
}

/** A snapshot must not outlast its key in a power cut, whoever wrote the key a moment ago. */
export async function syncKeyFile(identity: string): Promise<void> {
  const real = fs.realpath(identity);
  for (const path of [real, dirname(real)]) {
    await syncPath(path).catch(ignoring(UNWRITABLE));
  }
}

export function isWritable(identity: string): boolean {
  return fs.isWritableFolder(fs.nearestExisting(dirname(identity)));
}

export function checkWritable(identity: string): void {
  if (isWritable(identity)) return;
  const folder = fs.nearestExisting(dirname(identity));
  const message = `cannot write the key ${quote(identity)}: ${quote(folder)} is not a folder that you can write to`;
  throw new WsArchiveError("IO", message, "name another place for the key with --identity", { paths: [folder] });
}

function lockPath(identity: string): string {
  return `${identity}.lock`;
}

function unfinished(path: string): string {
  return fs.canonical(path) + UNFINISHED;
}
