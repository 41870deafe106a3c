// `key add`, `key remove` and `key rotate`: who can open the store's snapshots and layers.
//
// The key files change first and never lose a secret key; then each file of the store is replaced in one step.
// So at every instant each file opens with a key on disk. A note beside the key says that the change is under way.
import type { CallOptions, Context } from "../../call/context.js";
import { extendHeader, generateKey, isPostQuantum } from "../../keys/age.js";
import { rotatedNotice } from "../../keys/backup.js";
import { type Pending, updatePending } from "../../keys/facts.js";
import { formatKey, tidyKeys } from "../../keys/file.js";
import type { Seal } from "../../keys/index.js";
import { checkCount, listRecipient, parseRecipient, readRecipients, unlistRecipient } from "../../keys/recipients.js";
import { syncKeyFile } from "../../keys/write.js";
import { noteCopiesWithOldKeys } from "../../mirror/copies.js";
import { WsArchiveError } from "../../report/errors.js";
import { reencryptAll, type UnchangedFile } from "../../retention/rekey.js";
import { dropAbsentLayers } from "../../store/projects.js";
import * as fs from "../../system/fs.js";
import { isSamePlace } from "../../system/same-place.js";
import {
  beginKeySession,
  changeKeyFiles,
  describeKey,
  type KeyInfo,
  type KeySession,
  makeKeyIfFirst,
  replaceKeys,
  requireKey,
  withStoreAlone,
} from "./session.js";

export type { UnchangedFile };

/** Options of {@link Archiver.addRecipient} and {@link Archiver.removeRecipient}. */
export interface RecipientOptions extends CallOptions {
  /** A public key, `age1...`. */
  recipient: string;
}

/** The result of a change of who can open the store. */
export interface KeyChangeResult extends KeyInfo {
  /** `incomplete` if any file is `unchanged`. */
  status: "done" | "incomplete";
  /** The store whose files were changed. */
  store: string;
  /** How many snapshots have the new encryption. */
  snapshots: number;
  /** How many shared layers have it. */
  layers: number;
  /** Those that keep the old one. */
  unchanged: UnchangedFile[];
}

interface Change {
  /** The words after `ws-archive key` that repeat it. */
  command: string;
  /** Changes the key file or the list of recipients. */
  apply(): Promise<void>;
  /** Without it, each file gets a new file key for the current key and the listed recipients, and nobody else. */
  extend?(old: Seal): Promise<Seal>;
}

/** Adding takes nobody's access away, not even that of a key which the list does not have. */
export async function addRecipient(context: Context, options: RecipientOptions): Promise<KeyChangeResult> {
  const recipient = await parseRecipient(options.recipient);
  const session = beginKeySession(context);
  const { identity } = session.keys;
  await makeKeyIfFirst(session);
  await refuseOwnKey(session, recipient, "make a second key with age-keygen, and add that one's public key");
  checkCount(new Set([...(await readRecipients(identity)), recipient]).size);
  return changeAccess(session, {
    command: `add ${recipient}`,
    apply: () => listRecipient(identity, recipient),
    extend: (old) => extendHeader(old, recipient),
  });
}

/** A header does not say whom it is for, so every file is encrypted afresh even if the list lacks the recipient. */
export async function removeRecipient(context: Context, options: RecipientOptions): Promise<KeyChangeResult> {
  const recipient = await parseRecipient(options.recipient);
  const session = beginKeySession(context);
  const { identity } = session.keys;
  requireKey(session);
  await refuseOwnKey(session, recipient, "replace it with ws-archive key rotate");
  if (!(await readRecipients(identity)).includes(recipient)) {
    const message = `${recipient} was not on the list of recipients. Check the list with ws-archive key show.`;
    context.notices.push({ code: "recipient-not-listed", message });
  }
  return changeAccess(session, { command: `remove ${recipient}`, apply: () => unlistRecipient(identity, recipient) });
}

export async function rotateKey(context: Context): Promise<KeyChangeResult> {
  const session = beginKeySession(context);
  const { identity } = session.keys;
  requireKey(session);
  await readRecipients(identity);
  await session.keyring.unlock();
  async function apply(): Promise<void> {
    const { text, pairs } = await session.keyring.unlock();
    // A recovery key that became the current one is still on the list, where it would keep its access.
    await unlistRecipient(identity, pairs[0].recipient);
    const fresh = await generateKey(isPostQuantum(pairs[0].recipient));
    await replaceKeys(session, `${formatKey(fresh, "created")}\n${tidyKeys(text)}`);
    context.notices.push(rotatedNotice(identity));
  }
  return changeAccess(session, { command: "rotate", apply });
}

async function refuseOwnKey({ keyring }: KeySession, recipient: string, hint: string): Promise<void> {
  const [current] = (await keyring.unlock()).pairs;
  if (current.recipient === recipient)
    throw new WsArchiveError("USAGE", `${recipient} is the current key itself`, hint);
}

function changeAccess(session: KeySession, change: Change): Promise<KeyChangeResult> {
  const { context, keys, keyring } = session;
  return withStoreAlone(session, async () => {
    const store = fs.canonical(context.store);
    // Removing a recipient also settles an unfinished adding of it, and the reverse.
    const subjectOf = (command: string): string => command.replace(/^(add|remove) /, "");
    const isThis = (other: Pending): boolean =>
      isSamePlace(other.store, store) && subjectOf(other.command) === subjectOf(change.command);
    await changeKeyFiles(session, async () => {
      const note = { store, command: change.command };
      await updatePending(keys.identity, (all) => [...all.filter((other) => !isThis(other)), note]);
      await change.apply();
    });
    await syncKeyFile(keys.identity);
    await keyring.unlock();
    dropAbsentLayers(context.store);
    const outcome = await reencryptAll(context, keyring, change.extend ?? (() => keyring.seal()));
    // Running it again helps with a full disk, but not with a damaged, foreign or offloaded file.
    if (outcome.unchanged.every(({ kind, code }) => kind === "damaged" || kind === "key" || code === "OFFLOADED")) {
      await changeKeyFiles(session, () => updatePending(keys.identity, (all) => all.filter((other) => !isThis(other))));
    }
    await noteCopiesWithOldKeys(context);
    const status = outcome.unchanged.length === 0 ? "done" : "incomplete";
    return { status, store: context.store, ...outcome, ...(await describeKey(session)) };
  });
}
