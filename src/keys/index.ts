// The keys that snapshots are encrypted to and opened with.
import { type Notice, toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { generateKey, isPostQuantum, type KeyPair, makeHeader, type Seal } from "./age.js";
import { createdNotice } from "./backup.js";
import { addLabel, findLabel } from "./facts.js";
import { findKeyFile, formatKey, type KeyOptions, missingKey, readKeyFile } from "./file.js";
import { createKeyring, type Keyring, unlabelled } from "./keyring.js";
import { checkCount, noteMixedKinds, parseRecipient, readRecipients } from "./recipients.js";
import { checkWritable, isUnsettled, isWritable, syncKeyFile, withKeyLock, writeKeyFile } from "./write.js";

export { backupNotice, pendingNotices } from "./backup.js";
export type { KeyOptions, Keyring, Seal };

export interface WritingOptions {
  storeHasSnapshots: () => boolean;
  /** Make the same checks and write nothing. Where there is no key yet, the keyring cannot be used. */
  dryRun?: boolean | undefined;
}

/** The keys for a new snapshot. A first run makes the key, and only that run gets the notice `key-created`. */
export async function keyForWriting(
  options: KeyOptions,
  { storeHasSnapshots, dryRun }: WritingOptions,
): Promise<{ keyring: Keyring; notices: Notice[] }> {
  const { identity } = options;
  const recipients = await readRecipients(identity);
  const isFirstRun = needsNewKey(identity, storeHasSnapshots);
  if (isFirstRun) checkWritable(identity);
  if (isFirstRun && dryRun) return { keyring: createKeyring(options), notices: [] };
  const notices: Notice[] = [];
  if (!dryRun && (isFirstRun || (isUnsettled(identity) && isWritable(identity)))) {
    await withKeyLock(identity, undefined, async () => {
      if (!needsNewKey(identity, storeHasSnapshots)) return;
      await writeKeyFile(identity, formatKey(await generateKey(), "created"));
      notices.push(createdNotice(identity));
    }).catch((cause) => {
      const error = toWsArchiveError(cause);
      error.notices.push(...notices);
      throw error;
    });
  }
  if (!dryRun && notices.length === 0) await syncKeyFile(identity);
  const keyring = createKeyring(options);
  const { encrypted } = readKeyFile(identity);
  let own = encrypted && findLabel(identity, encrypted)?.recipient;
  if (own === undefined) {
    if (encrypted && options.passphrase === undefined) throw unlabelled(identity);
    const [current] = (await keyring.unlock()).pairs;
    if (encrypted && !dryRun) await labelIfPossible(identity, encrypted, current);
    own = current.recipient;
  }
  // A classic recipient may have been put on the list by hand, where no key command could warn of it.
  if (isPostQuantum(own)) noteMixedKinds(options.notices ?? notices, [own, ...recipients]);
  return { keyring, notices };
}

/** The keys for reading. It never makes one, and asks for no passphrase until a snapshot is opened. */
export async function keyForReading(options: KeyOptions): Promise<Keyring> {
  const keyring = createKeyring(options);
  if (!keyring.locked) await keyring.unlock();
  return keyring;
}

/** A new header for these public keys alone. */
export async function sealTo(recipients: string[], notices: Notice[] = []): Promise<Seal> {
  checkCount(recipients.length);
  const [first, ...others] = await Promise.all(recipients.map(parseRecipient));
  if (first === undefined) throw new WsArchiveError("USAGE", "no recipient was given", "give a public key, age1...");
  noteMixedKinds(notices, [first, ...others]);
  return makeHeader([first, ...others]);
}

/** Labels a protected file that was just unlocked, unless it lies in a read-only place or has changed meanwhile. */
export async function labelIfPossible(identity: string, encrypted: Buffer, current: KeyPair): Promise<void> {
  if (!isWritable(identity)) return;
  await withKeyLock(identity, undefined, async () => {
    if (readKeyFile(identity).encrypted?.equals(encrypted)) await addLabel(identity, encrypted, current);
  });
}

function needsNewKey(identity: string, storeHasSnapshots: () => boolean): boolean {
  if (findKeyFile(identity) !== undefined) return false;
  if (!storeHasSnapshots()) return true;
  // Another first run may have made both its key and its snapshot since the first look.
  if (findKeyFile(identity) !== undefined) return false;
  throw missingKey(identity, ", and the store has snapshots that a new key would not open");
}
