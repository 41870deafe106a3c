// The public keys that every snapshot is encrypted to besides our own. `age -R` reads the same list.
import { type Notice, WsArchiveError } from "../report/errors.js";
import { quote, quoteSome } from "../report/text.js";
import { writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { decodeSaved, readSaved } from "../system/saved.js";
import { isPostQuantum, isRecipient } from "./age.js";
import { bareKey, describeMisfit, keyLines } from "./lines.js";

/** Keeps a header of the longest kind of key well under the size that readers accept. */
const MOST_RECIPIENTS = 256;

/** Named after the key file, so that a stray list in the same folder gives nobody access. */
export function recipientsPath(identity: string): string {
  return `${identity}.recipients`;
}

/** The text of the list, empty if there is none. */
export function readRecipientsText(identity: string): string {
  const path = recipientsPath(identity);
  const bytes = readSaved(path, (problem) => invalidList(path, `the list of recipients ${quote(path)} ${problem}`));
  return bytes === undefined ? "" : decodeSaved(bytes);
}

export async function readRecipients(identity: string): Promise<string[]> {
  return parseRecipients(readRecipientsText(identity), recipientsPath(identity));
}

/** Adds a line unless it is there. Needs the key's lock. */
export async function listRecipient(identity: string, recipient: string): Promise<void> {
  const text = readRecipientsText(identity);
  const listed = await parseRecipients(text, recipientsPath(identity));
  if (listed.includes(recipient)) return;
  checkCount(listed.length + 1);
  await writeDurably(fs.canonical(recipientsPath(identity)), `${`${text.trimEnd()}\n${recipient}`.trimStart()}\n`);
}

/** Takes out a recipient's lines and keeps the rest. Needs the key's lock. */
export async function unlistRecipient(identity: string, recipient: string): Promise<void> {
  const lines = readRecipientsText(identity).split("\n");
  const kept = lines.filter((line) => bareKey(line).toLowerCase() !== recipient);
  if (kept.length < lines.length) await writeDurably(fs.canonical(recipientsPath(identity)), kept.join("\n"));
}

export async function parseRecipients(text: string, path: string): Promise<string[]> {
  const recipients = new Set<string>();
  for (const { number, key } of keyLines(text)) {
    const recipient = key.toLowerCase();
    if (recipients.has(recipient)) continue;
    if (!(await isRecipient(recipient))) {
      throw invalidList(path, `line ${number} of ${quote(path)} ${describeMisfit(key, "public")}`);
    }
    checkCount(recipients.add(recipient).size);
  }
  return [...recipients];
}

/** A recipient as a person gave it, in its one spelling. */
export async function parseRecipient(text: string): Promise<string> {
  const key = bareKey(text.replace(/^\s*#?\s*public key:/i, ""));
  if (await isRecipient(key.toLowerCase())) return key.toLowerCase();
  const hint = "give a public key, age1..., as age-keygen -y KEY_FILE prints it";
  throw new WsArchiveError("USAGE", `the recipient ${describeMisfit(key, "public")}`, hint);
}

/** age itself refuses to encrypt one file to both kinds of key, because the weaker kind then decides. */
export function noteMixedKinds(notices: Notice[], recipients: string[]): void {
  const classic = recipients.filter((recipient) => !isPostQuantum(recipient));
  if (classic.length === 0 || classic.length === recipients.length) return;
  if (notices.some(({ code }) => code === "not-post-quantum")) return;
  const message = `These files are not post-quantum safe: beside a post-quantum key, they open with the classic key ${quoteSome(classic)}. For that safety, use post-quantum keys alone (age-keygen -pq).`;
  notices.push({ code: "not-post-quantum", message });
}

export function checkCount(recipients: number): void {
  if (recipients <= MOST_RECIPIENTS) return;
  const message = `a snapshot can have at most ${MOST_RECIPIENTS} recipients`;
  throw new WsArchiveError("LIMIT", message, "use fewer, or share one team key");
}

function invalidList(path: string, message: string): WsArchiveError {
  const hint = "correct or remove it: the file holds one public key (age1...) on each line";
  return new WsArchiveError("KEY_INVALID", message, hint, { paths: [path] });
}
