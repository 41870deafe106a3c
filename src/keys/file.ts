// The key file: age's identity file, perhaps under a passphrase. Its first key is the current one, which new
// snapshots are encrypted to. The others, retired or imported, only open.
import { type Notice, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { decodeSaved, readSaved } from "../system/saved.js";
import { type KeyPair, recipientOf } from "./age.js";
import { describeMisfit, type KeyLine, keyLines } from "./lines.js";
import { encryptedContent, unprotect } from "./protection.js";

/** Where the key is, and how to unlock it. */
export interface KeyOptions {
  /** The path of the key file. */
  identity: string;
  /** Asked when a protected key file must be read, with that file's path. */
  passphrase?: ((file: string) => Promise<string>) | undefined;
  /** The running call's notices, to which reading the key file may add one. */
  notices?: Notice[] | undefined;
}

/** A key file as it is on disk. */
export interface KeyFile {
  path: string;
  bytes: Buffer;
  /** The age file that it is, if it is protected. */
  encrypted: Buffer | undefined;
}

/** What a key file holds. */
export interface Keys {
  text: string;
  pairs: [KeyPair, ...KeyPair[]];
}

const PLUGIN = /^AGE-PLUGIN-\S+$/i;

export function findKeyFile(path: string): KeyFile | undefined {
  const bytes = readSaved(path, (problem) => invalidKey(path, `the key file ${quote(path)} ${problem}`));
  return bytes && { path, bytes, encrypted: encryptedContent(bytes) };
}

export function readKeyFile(path: string): KeyFile {
  const file = findKeyFile(path);
  if (file === undefined) throw missingKey(path);
  return file;
}

export async function readKeys(
  { path, bytes, encrypted }: KeyFile,
  passphrase: KeyOptions["passphrase"],
  notices: Notice[] = [],
): Promise<Keys> {
  const ask = (): Promise<string> => (passphrase ? passphrase(path) : Promise.reject(lockedKey(path)));
  const keys = await parseKeys(encrypted ? await unprotect(encrypted, path, ask) : decodeSaved(bytes), path);
  const lines = pluginLines(keys.text).map(({ number }) => number);
  if (lines.length > 0 && !notices.some(({ code, paths }) => code === "plugin-key" && paths?.[0] === path)) {
    const which = lines.length === 1 ? `line ${lines[0]}` : `lines ${lines.slice(0, 10).join(", ")}`;
    const message = `Passed over ${which} of ${quote(path)}: ws-archive cannot use the keys of age plugins.`;
    notices.push({ code: "plugin-key", message, paths: [path] });
  }
  return keys;
}

export async function parseKeys(text: string, path: string): Promise<Keys> {
  if (text.includes("\0")) throw invalidKey(path, `the key file ${quote(path)} is not text that was saved as UTF-8`);
  const pairs: KeyPair[] = [];
  for (const { number, key } of secretLines(text)) {
    const secret = key.toUpperCase();
    if (pairs.some((pair) => pair.secret === secret)) continue;
    const recipient = await recipientOf(secret);
    if (!recipient) throw invalidKey(path, `line ${number} of ${quote(path)} ${describeMisfit(key, "secret")}`);
    pairs.push({ secret, recipient });
  }
  const [current, ...others] = pairs;
  if (current !== undefined) return { text, pairs: [current, ...others] };
  const held = pluginLines(text).length > 0 ? "only keys of an age plugin, which ws-archive cannot use" : "no key";
  throw invalidKey(path, `the key file ${quote(path)} holds ${held}`);
}

export function secretLines(text: string): KeyLine[] {
  // age-keygen prints this line to the terminal, from where it is copied along with the key.
  return keyLines(text).filter(({ key }) => !/^public key: age1\w+$/i.test(key) && !PLUGIN.test(key));
}

/** The keys of hardware tokens and the like. Only `age` can use them, so they are passed over, and always kept. */
function pluginLines(text: string): KeyLine[] {
  return keyLines(text).filter(({ key }) => PLUGIN.test(key));
}

/** The text of a valid key file with its comments, in the strict form that `age` reads. */
export function tidyKeys(text: string): string {
  const tidy = text.split("\n").map((line) => {
    const [secret] = [...secretLines(line), ...pluginLines(line)];
    const comment = line.includes("#") ? `${line.slice(line.indexOf("#")).trim()}\n` : "";
    return secret ? `${comment}${secret.key.toUpperCase()}\n` : comment || "\n";
  });
  return `${tidy.join("").trim()}\n`;
}

/** One key, laid out as age-keygen does it. */
export function formatKey({ secret, recipient }: KeyPair, event: "created" | "imported"): string {
  return `# ${event}: ${new Date().toISOString().replace(/\.\d+/, "")}\n# public key: ${recipient}\n${secret}\n`;
}

export function missingKey(path: string, detail = ""): WsArchiveError {
  const hint = "bring the key back with ws-archive key import BACKUP, or name it with --identity";
  return new WsArchiveError("KEY_MISSING", `there is no key at ${quote(path)}${detail}`, hint, { paths: [path] });
}

function lockedKey(path: string): WsArchiveError {
  const hint = "run it at a terminal, or name a file that holds the passphrase in WS_ARCHIVE_PASSPHRASE_FILE";
  return new WsArchiveError("KEY_LOCKED", `the key ${quote(path)} needs its passphrase`, hint, { paths: [path] });
}

function invalidKey(path: string, message: string): WsArchiveError {
  const hint = "correct the key file or put a backup in its place, or name another with --identity";
  return new WsArchiveError("KEY_INVALID", message, hint, { paths: [path] });
}
