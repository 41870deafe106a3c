// `key show`, and what all key commands share.

import type { Context, WithNotices } from "../../call/context.js";
import { isExported } from "../../keys/backup.js";
import { findLabel } from "../../keys/facts.js";
import { findKeyFile, missingKey, readKeyFile } from "../../keys/file.js";
import { backupNotice, type KeyOptions, keyForWriting, labelIfPossible, pendingNotices } from "../../keys/index.js";
import { createKeyring, type FullKeyring, once } from "../../keys/keyring.js";
import { noteMixedKinds, readRecipients } from "../../keys/recipients.js";
import { withKeyLock, writeKeyFile } from "../../keys/write.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { hasSnapshots } from "../../store/layout.js";
import { withExclusiveStore } from "../../store/locks.js";
import { mkdirDurably } from "../../system/durable.js";

/** The result of {@link Archiver.showKey}, and part of that of every key command. It holds no secret. */
export interface KeyInfo extends WithNotices {
  /** The key file. */
  identity: string;
  /** The public key of the current key, which new snapshots are encrypted to. */
  publicKey: string;
  /** The public keys of the retired and imported keys, which only open. Absent if a passphrase hides them. */
  olderKeys?: string[] | undefined;
  /** The public keys that new snapshots are encrypted to as well. */
  recipients: string[];
  /** Whether the key file has a passphrase. */
  protected: boolean;
  /** Whether the current key has been exported, or came from an import. */
  exported: boolean;
}

/** The keys of one command, which asks for their passphrase at most once. */
export interface KeySession {
  context: Context;
  keys: KeyOptions;
  keyring: FullKeyring;
}

export async function showKey(context: Context): Promise<KeyInfo> {
  const session = beginKeySession(context);
  requireKey(session);
  return describeKey(session);
}

export function beginKeySession(context: Context): KeySession {
  const { identity, passphrase } = context.keys;
  const keys = { identity, passphrase: passphrase && once(passphrase), notices: context.notices };
  return { context, keys, keyring: createKeyring(keys) };
}

export function requireKey({ context, keys: { identity } }: KeySession): void {
  if (findKeyFile(identity) !== undefined) return;
  if (hasSnapshots(context.store)) throw missingKey(identity);
  const hint = "the first archive makes one; to use a key that you have, run ws-archive key import FILE";
  throw new WsArchiveError("KEY_MISSING", `there is no key at ${quote(identity)} yet`, hint, { paths: [identity] });
}

/** Makes the key as a first archive would, so that a person can look after it before there is anything to lose. */
export async function makeKeyIfFirst({ context, keys }: KeySession): Promise<void> {
  const { notices } = await keyForWriting(keys, { storeHasSnapshots: () => hasSnapshots(context.store) });
  context.notices.push(...notices);
}

/** Runs `action` while nothing else uses the store. Unlock first: nobody should wait for a person to type. */
export async function withStoreAlone<T>({ context }: KeySession, action: () => Promise<T>): Promise<T> {
  await mkdirDurably(context.store);
  return withExclusiveStore(context, action);
}

export function changeKeyFiles<T>({ context, keys }: KeySession, change: () => Promise<T>): Promise<T> {
  return withKeyLock(keys.identity, context.signal, change);
}

/** Replaces the keys in the file, which keeps its passphrase. Call it within `changeKeyFiles`. */
export async function replaceKeys({ keys, keyring }: KeySession, text: string): Promise<void> {
  await keyring.unlock();
  const { encrypted } = readKeyFile(keys.identity);
  await writeKeyFile(keys.identity, text, encrypted && (await keys.passphrase?.(keys.identity)));
}

/** Unlocks the key only if its public key is not known otherwise. */
export async function describeKey({ context, keys, keyring }: KeySession): Promise<KeyInfo> {
  const { identity } = keys;
  const file = readKeyFile(identity);
  let publicKey = file.encrypted && findLabel(identity, file.encrypted)?.recipient;
  let olderKeys: string[] | undefined;
  if (publicKey === undefined) {
    const [current, ...older] = (await keyring.unlock()).pairs;
    if (file.encrypted) await labelIfPossible(identity, file.encrypted, current);
    publicKey = current.recipient;
    olderKeys = older.map(({ recipient }) => recipient);
  }
  const recipients = (await readRecipients(identity)).filter((recipient) => recipient !== publicKey);
  noteMixedKinds(context.notices, [publicKey, ...recipients]);
  const isAdvised = context.notices.some(({ code }) => code === "key-created" || code === "key-rotated");
  const reminder = isAdvised ? undefined : backupNotice(keys);
  context.notices.push(...pendingNotices(keys, context.store), ...(reminder ? [reminder] : []));
  const facts = { protected: file.encrypted !== undefined, exported: isExported(file) };
  return { identity, publicKey, olderKeys, recipients, ...facts, notices: context.notices };
}
