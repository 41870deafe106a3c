// `key add`, `key remove` and `key rotate`: who can open the store's snapshots and layers.
//
// The key files change first and never lose a secret key; then each file of the store is replaced in one step.
// So at every instant each file opens with a key on disk. A note beside the key says that the change is under way.
import { join } from "node:path";
import { beginPhase, type CallOptions, type Context } from "../../call/context.js";
import { extendHeader, generateKey, isPostQuantum } from "../../keys/age.js";
import { rotatedNotice } from "../../keys/backup.js";
import { type Pending, updatePending } from "../../keys/facts.js";
import { formatKey, tidyKeys } from "../../keys/file.js";
import type { Seal } from "../../keys/index.js";
import { checkCount, listRecipient, parseRecipient, readRecipients, unlistRecipient } from "../../keys/recipients.js";
import { syncKeyFile } from "../../keys/write.js";
import { noteCopiesWithOldKeys } from "../../mirror/copies.js";
import {
  type ErrorCode,
  type ErrorKind,
  throwIfAborted,
  toWsArchiveError,
  WsArchiveError,
} from "../../report/errors.js";
import { reencrypt } from "../../snapshot/reencrypt.js";
import {
  EXTENSION,
  layerFile,
  listLayerIds,
  listWorkspaceIds,
  namesIn,
  PARTIAL,
  sharedFolder,
  snapshotFile,
  snapshotIdsAmong,
  workspaceFolder,
} from "../../store/layout.js";
import { dropAbsentLayers } from "../../store/projects.js";
import { UNFINISHED } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { isSamePlace } from "../../system/same-place.js";
import { isText } from "../../system/shape.js";
import { eachPaced } from "../../system/threads/pace.js";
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

/** Options of {@link Archiver.addRecipient} and {@link Archiver.removeRecipient}. */
export interface RecipientOptions extends CallOptions {
  /** A public key, `age1...`. */
  recipient: string;
}

/** A snapshot or layer that keeps the encryption it had. */
export interface UnchangedFile {
  /** Its path. */
  file: string;
  /** Absent for a layer. */
  workspaceId?: string | undefined;
  /** Why: `DAMAGED`, `KEY_MISMATCH`, `NO_SPACE` and so on. */
  code: ErrorCode;
  /** The group that the code belongs to. */
  kind: ErrorKind;
  /** The cause. */
  message: string;
  /** What to do next. */
  hint: string;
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

interface StoredFile {
  file: string;
  workspaceId?: string;
  size: number;
}

/** Adding takes nobody's access away, not even that of a key which the list does not have. */
export async function addRecipient(context: Context, options: RecipientOptions): Promise<KeyChangeResult> {
  const recipient = await recipientIn(options);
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
  const recipient = await recipientIn(options);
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

function recipientIn({ recipient }: RecipientOptions): Promise<string> {
  return parseRecipient(isText(recipient) ? recipient : "");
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
    await dropAbsentLayers(context.store);
    const outcome = await reencryptAll(session, change.extend ?? (() => keyring.seal()));
    // Running it again helps with a full disk, but not with a damaged or foreign file.
    if (outcome.unchanged.every(({ kind }) => kind === "damaged" || kind === "key")) {
      await changeKeyFiles(session, () => updatePending(keys.identity, (all) => all.filter((other) => !isThis(other))));
    }
    await noteCopiesWithOldKeys(context);
    const status = outcome.unchanged.length === 0 ? "done" : "incomplete";
    return { status, store: context.store, ...outcome, ...(await describeKey(session)) };
  });
}

async function reencryptAll(
  { context, keyring }: KeySession,
  reseal: (old: Seal) => Promise<Seal>,
): Promise<Pick<KeyChangeResult, "snapshots" | "layers" | "unchanged">> {
  const files = await storedFiles(context);
  const total = files.reduce((sum, { size }) => sum + size, 0);
  const { signal, advance } = beginPhase(context, "encrypt", files.length, total);
  const outcome = { snapshots: 0, layers: 0, unchanged: [] as UnchangedFile[] };
  for (const { file, workspaceId } of files) {
    try {
      throwIfAborted(signal);
      await reencrypt(file, { keyring, reseal, signal, onBytes: (bytes) => advance?.(0, bytes) });
      outcome[workspaceId === undefined ? "layers" : "snapshots"]++;
    } catch (cause) {
      const { code, kind, message, hint } = toWsArchiveError(cause);
      if (kind === "aborted") throw cause;
      outcome.unchanged.push({ file, workspaceId, code, kind, message, hint });
    }
    advance?.(1, 0);
  }
  return outcome;
}

/** Goes by the files, not the records, and clears the copies that a killed run left. */
async function storedFiles({ store, notices }: Context): Promise<StoredFile[]> {
  const files: StoredFile[] = [];
  const partial: string[] = [];
  function tidy(folder: string): string[] {
    const names = namesIn(folder);
    for (const name of names) {
      if (name.endsWith(EXTENSION + UNFINISHED)) fs.unlink(join(folder, name));
      if (name.endsWith(PARTIAL)) partial.push(join(folder, name));
    }
    return names;
  }
  function add(file: string, workspaceId?: string): void {
    files.push({ file, workspaceId, size: Number(fs.lstat(file).size) });
  }
  await eachPaced(listWorkspaceIds(store).sort(), (id) => {
    for (const snapshot of snapshotIdsAmong(tidy(workspaceFolder(store, id))))
      add(snapshotFile(store, id, snapshot), id);
  });
  tidy(sharedFolder(store));
  await eachPaced(listLayerIds(store), (id) => add(layerFile(store, id)));
  if (partial.length > 0) {
    const message = "An interrupted archive left files that keep their old encryption. Run ws-archive doctor --fix.";
    notices.push({ code: "partial-files", message, paths: partial });
  }
  return files;
}
