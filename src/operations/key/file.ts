// `key export`, `key import` and `key protect`. They touch the key file alone, and never drop a key from it.
import { dirname } from "node:path";
import type { CallOptions, Context } from "../../call/context.js";
import { absolute } from "../../call/settings.js";
import { currentFingerprint } from "../../keys/backup.js";
import { fingerprintOf, markExported } from "../../keys/facts.js";
import { findKeyFile, formatKey, type KeyFile, type Keys, readKeyFile, readKeys, tidyKeys } from "../../keys/file.js";
import { once } from "../../keys/keyring.js";
import { armored, encryptedContent } from "../../keys/protection.js";
import { isWritable, writeKeyFile } from "../../keys/write.js";
import { codeOf, WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { isSamePlace, liesWithin } from "../../system/same-place.js";
import { decodeSaved } from "../../system/saved.js";
import { isText } from "../../system/shape.js";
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

/** Options of {@link Archiver.exportKey}. */
export interface ExportKeyOptions extends CallOptions {
  /** A new file, or a function that stores the text. It holds every secret key, under the passphrase if there is one. */
  to: string | ((text: string) => Promise<void>);
}

/** The result of {@link Archiver.exportKey}. */
export interface ExportKeyResult extends KeyInfo {
  /** The file that was written, if one was named. */
  file?: string | undefined;
}

/** Options of {@link Archiver.importKey}. */
export interface ImportKeyOptions extends CallOptions {
  /** The path of a key file, or the bytes of one. */
  from: string | Uint8Array;
}

/** The result of {@link Archiver.importKey}. */
export interface ImportKeyResult extends KeyInfo {
  /** The public keys of those that were new. */
  imported: string[];
}

/** Options of {@link Archiver.protectKey}. */
export interface ProtectKeyOptions extends CallOptions {
  /** The new passphrase, or a function that is asked for it once the key is unlocked. `null` takes it off. */
  newPassphrase: string | (() => Promise<string>) | null;
}

export async function exportKey(context: Context, { to }: ExportKeyOptions): Promise<ExportKeyResult> {
  const target = typeof to === "function" ? undefined : exportTarget(context, to);
  const session = beginKeySession(context);
  const { identity } = session.keys;
  await makeKeyIfFirst(session);
  const file = readKeyFile(identity);
  const text = file.encrypted ? await armored(file.encrypted) : tidyKeys(decodeSaved(file.bytes));
  if (typeof to === "function") await to(text);
  else await writeBackup(target as string, text);
  const fingerprint = currentFingerprint(file);
  if (fingerprint && isWritable(identity)) await changeKeyFiles(session, () => markExported(identity, [fingerprint]));
  return { file: target, ...(await describeKey(session)) };
}

export async function importKey(context: Context, { from }: ImportKeyOptions): Promise<ImportKeyResult> {
  const source = importSource(from);
  const sourcePassphrase = context.keys.passphrase && once(context.keys.passphrase);
  const incoming = await readKeys(source, sourcePassphrase, context.notices);
  const session = beginKeySession(context);
  const { identity } = session.keys;
  if (findKeyFile(identity)) await session.keyring.unlock();
  const imported = await withStoreAlone(session, () =>
    changeKeyFiles(session, async () => {
      const passphrase = source.encrypted && (await sourcePassphrase?.(source.path));
      const added = await mergeKeys(session, incoming, passphrase);
      const isItself = isText(from) && isSamePlace(source.path, identity);
      const fingerprints = incoming.pairs.map(({ secret }) => fingerprintOf(secret));
      if (!isItself) await markExported(identity, fingerprints);
      return added;
    }),
  );
  return { imported, ...(await describeKey(session)) };
}

export async function protectKey(context: Context, { newPassphrase }: ProtectKeyOptions): Promise<KeyInfo> {
  const session = beginKeySession(context);
  const { identity } = session.keys;
  if (findKeyFile(identity)) await session.keyring.unlock();
  const passphrase = typeof newPassphrase === "function" ? await newPassphrase() : newPassphrase;
  if (newPassphrase !== null && (!isText(passphrase) || passphrase.trim() === "" || /[\r\n]/.test(passphrase))) {
    throw new WsArchiveError(
      "USAGE",
      "the new passphrase is empty, or more than one line",
      "choose a few random words",
    );
  }
  if (passphrase === null) requireKey(session);
  else await makeKeyIfFirst(session);
  await withStoreAlone(session, () =>
    changeKeyFiles(session, async () => {
      await writeKeyFile(identity, tidyKeys((await session.keyring.unlock()).text), passphrase ?? undefined);
    }),
  );
  return describeKey(session);
}

function exportTarget({ store }: Context, to: string): string {
  const path = absolute(to);
  const details = { paths: [path] };
  if (fs.exists(path)) throw taken(path);
  if (!fs.ifPresent(() => fs.stat(dirname(path)))?.isDirectory()) {
    throw new WsArchiveError("NO_SUCH_PATH", `there is no folder ${quote(dirname(path))}`, "check the path", details);
  }
  if (liesWithin(path, store)) {
    const message = `${quote(path)} is inside the store, where every copy of the store would carry the key`;
    throw new WsArchiveError("NOT_ALLOWED", message, "name a file somewhere else", details);
  }
  return path;
}

async function writeBackup(path: string, text: string): Promise<void> {
  let fd: number;
  try {
    fd = fs.open(path, "wx", 0o600);
  } catch (error) {
    throw codeOf(error) === "EEXIST" ? taken(path) : error;
  }
  try {
    fs.writeAll(fd, Buffer.from(text));
    await fs.fsync(fd);
    await syncPath(dirname(path));
  } catch (error) {
    fs.unlink(path);
    throw error;
  } finally {
    fs.close(fd);
  }
}

function taken(path: string): WsArchiveError {
  return new WsArchiveError("PATH_TAKEN", `${quote(path)} exists already`, "name a new file", { paths: [path] });
}

function importSource(from: string | Uint8Array): KeyFile {
  if (from instanceof Uint8Array) {
    const bytes = Buffer.from(from);
    return { path: "input", bytes, encrypted: encryptedContent(bytes) };
  }
  if (/AGE-SECRET-KEY-/i.test(from)) {
    const hint = "name the file, or pipe the key into ws-archive key import -";
    throw new WsArchiveError("USAGE", "importing takes the path of a key file", hint);
  }
  const path = absolute(from);
  const file = findKeyFile(path);
  if (file !== undefined) return file;
  throw new WsArchiveError("NO_SUCH_PATH", `there is no file ${quote(path)}`, "check the path", { paths: [path] });
}

/** Where there is no key file, the imported one becomes it, with its passphrase. Returns the new public keys. */
async function mergeKeys(session: KeySession, incoming: Keys, passphrase: string | undefined): Promise<string[]> {
  const { identity } = session.keys;
  const file = findKeyFile(identity);
  if (file === undefined) {
    await writeKeyFile(identity, tidyKeys(incoming.text), passphrase);
    return incoming.pairs.map(({ recipient }) => recipient);
  }
  const { text, pairs } = await session.keyring.unlock();
  const added = incoming.pairs.filter(({ secret }) => !pairs.some((pair) => pair.secret === secret));
  if (added.length === 0) return [];
  await replaceKeys(session, [tidyKeys(text), ...added.map((pair) => formatKey(pair, "imported"))].join("\n"));
  if (passphrase !== undefined && file.encrypted === undefined) {
    const message = `The imported key had a passphrase, but ${quote(identity)} has none. Set one with ws-archive key protect.`;
    session.context.notices.push({ code: "key-unprotected", message, paths: [identity] });
  }
  return added.map(({ recipient }) => recipient);
}
