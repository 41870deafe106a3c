// Reminders that a key with no copy is the one thing that can lose every snapshot.
import type { Notice } from "../report/errors.js";
import { quote } from "../report/text.js";
import { isSamePlace } from "../system/same-place.js";
import { decodeSaved } from "../system/saved.js";
import { findLabel, fingerprintOf, readFacts } from "./facts.js";
import { findKeyFile, type KeyFile, type KeyOptions, secretLines } from "./file.js";
import { keyLines } from "./lines.js";
import { readRecipientsText } from "./recipients.js";

const ADVICE = "with ws-archive key export FILE, and keep that file off this machine";

export function createdNotice(identity: string): Notice {
  const message = `Made a new key at ${quote(identity)}. No snapshot can be read without it: back it up ${ADVICE}.`;
  return { code: "key-created", message, paths: [identity] };
}

/**
 * A warning, until the current key has been exported or has a second recipient. It is quick, asks for no passphrase
 * and never throws: a key that is missing or unusable is reported by whatever needs it.
 */
export function backupNotice({ identity }: KeyOptions): Notice | undefined {
  try {
    const file = findKeyFile(identity);
    if (file === undefined || isExported(file) || hasSecondRecipient(file)) return undefined;
  } catch {
    return undefined;
  }
  const message = `The key ${quote(identity)} has no backup, and no snapshot can be read without it. Make one ${ADVICE}.`;
  return { code: "key-not-backed-up", message, paths: [identity] };
}

export function rotatedNotice(identity: string): Notice {
  const message = `Earlier backups of the key do not hold the new one. Back it up ${ADVICE}.`;
  return { code: "key-rotated", message, paths: [identity] };
}

/** One for each change of keys that has not reached every file of this store. Like `backupNotice`, it never throws. */
export function pendingNotices({ identity }: KeyOptions, store: string): Notice[] {
  try {
    return readFacts(identity)
      .pending.filter((change) => isSamePlace(change.store, store))
      .map(({ command }) => ({
        code: "key-change-unfinished",
        message: `A change of keys has not reached every snapshot. Finish it with: ws-archive key ${command}`,
      }));
  } catch {
    return [];
  }
}

export function isExported(file: KeyFile): boolean {
  const fingerprint = currentFingerprint(file);
  return fingerprint !== undefined && readFacts(file.path).exported.includes(fingerprint);
}

export function currentFingerprint({ path, bytes, encrypted }: KeyFile): string | undefined {
  if (encrypted !== undefined) return findLabel(path, encrypted)?.fingerprint;
  const [current] = secretLines(decodeSaved(bytes));
  return current && fingerprintOf(current.key);
}

/** A key's own public key, which its comment or label gives, is no second one. */
function hasSecondRecipient({ path, bytes, encrypted }: KeyFile): boolean {
  const own = encrypted
    ? findLabel(path, encrypted)?.recipient
    : /age1(pq1)?[02-9ac-hj-np-z]+\b/.exec(decodeSaved(bytes))?.[0];
  return keyLines(readRecipientsText(path)).some(({ key }) => /^age1/i.test(key) && key.toLowerCase() !== own);
}
