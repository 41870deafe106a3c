// ws-archive key show | export | import | protect, and the group that holds the rest.

import type { Command } from "commander";
import type { Archiver, CallOptions, ImportKeyOptions, KeyChangeResult, KeyInfo } from "../../index.js";
import { plural, quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { confirm, requireTerminal } from "../confirm.js";
import { EXIT_CODES, say, usageError, warn } from "../output.js";
import { askNewPassphrase, readSmall } from "../passphrase.js";
import { describeFiles } from "../remote.js";
import { runCall, withExamples } from "../session.js";

export function addKey(program: Command): void {
  const show = calls("showKey", printKey);
  const key = program
    .command("key")
    .description("look after the key: back it up, add a recovery key, rotate it, set a passphrase")
    .argument("[command]")
    .usage("[options] [command]")
    .helpCommand(true)
    .action((word: string | undefined, _: unknown, command: Command) => {
      if (word === undefined) return show.call(command);
      // The word is not repeated: it may be a secret key.
      const names = key.commands.map((known) => known.name()).join(", ");
      throw usageError("key has no such command", `use one of ${names}`);
    });
  key.command("show").description("show the public key, the recipients and the backup state").action(show);
  key
    .command("export")
    .description("write a backup of the secret key")
    .argument("[file]", "a new file (default: standard output)")
    .action(exportKey);
  key
    .command("import")
    .description("add the keys of a backup to those present")
    .argument("<file>", "a key file, or - for standard input")
    .action(importKey);
  addKeyAccess(key);
  key
    .command("protect")
    .description("set or change the key file's passphrase")
    .option("--remove", "take the passphrase off")
    .action(protectKey);
  withExamples(key, [
    ["ws-archive key export /media/usb/ws-archive-key.txt", "back the key up"],
    ["ws-archive key import /media/usb/ws-archive-key.txt", "on a new machine"],
    ['ws-archive key add "$(age-keygen -y recovery.txt)"', "let a second key open everything"],
  ]);
}

function printKey(key: KeyInfo): void {
  const rows: [string, string[]][] = [
    ["Key file", [quote(key.identity)]],
    ["Public key", [key.publicKey]],
    ["Passphrase", [key.protected ? "yes" : "no"]],
    ["Exported", [key.exported ? "yes" : "no"]],
    ["Recipients", key.recipients.length > 0 ? key.recipients : ["none"]],
    ["Older keys", key.olderKeys ?? []],
  ];
  for (const [name, values] of rows) {
    for (const [index, value] of values.entries()) say(["bold", (index === 0 ? name : "").padEnd(12)], value);
  }
}

async function exportKey(file: string | undefined, _: unknown, command: Command): Promise<void> {
  const to = file === undefined || file === "-" ? writeOut : file;
  if (to === writeOut && command.optsWithGlobals().json) {
    throw usageError("with --json the key cannot go to standard output", "name a file: ws-archive key export FILE");
  }
  await runCall(
    command,
    (archiver, options) => archiver.exportKey({ ...options, to }),
    (result) => {
      if (result.file === undefined) return;
      const care = result.protected ? "It has the same passphrase." : "Whoever has it can read every snapshot.";
      say(["green", "Exported "], `the key to ${quote(result.file)}. ${care} Keep it off this machine.`);
    },
  );
}

/** The key counts as exported only once it has been written. */
function writeOut(text: string): Promise<void> {
  return new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve())));
}

async function importKey(file: string, _: unknown, command: Command): Promise<void> {
  await runCall(
    command,
    async (archiver, options) => archiver.importKey({ ...options, from: await sourceOf(file, options.signal) }),
    ({ imported, identity }) => {
      if (imported.length === 0) say(`Already imported: ${quote(identity)} has every key of that file`);
      else say(["green", "Imported "], `${plural(imported.length, "key")} into ${quote(identity)}`);
    },
  );
}

async function sourceOf(file: string, signal: AbortSignal | undefined): Promise<ImportKeyOptions["from"]> {
  if (file !== "-") return file;
  const bytes = await readSmall(process.stdin, signal);
  if (bytes === undefined) throw usageError("standard input is too large to be a key", "pipe in a key file");
  return bytes;
}

async function protectKey({ remove }: { remove?: boolean }, command: Command): Promise<void> {
  await runCall(
    command,
    (archiver, options) =>
      archiver.protectKey({ ...options, newPassphrase: remove ? null : () => askNewPassphrase(options.signal) }),
    ({ identity }) => {
      if (remove) say(`${quote(identity)} has no passphrase now`);
      else say(["green", "Protected "], `${quote(identity)}. Restoring needs the passphrase; archiving does not.`);
    },
  );
}

function addKeyAccess(key: Command): void {
  key
    .command("add")
    .description("let a recovery or team key open every snapshot, old and new")
    .argument("<recipient>", "a public key, age1...")
    .action(calls("addRecipient", printChange("Added the recipient"), reportUnchanged));
  key
    .command("remove")
    .description("take a recipient off, and encrypt every snapshot afresh without it")
    .argument("<recipient>", "a public key, age1...")
    .action(calls("removeRecipient", printChange("Removed the recipient"), reportUnchanged));
  key
    .command("rotate")
    .description("make a new key, and encrypt every snapshot afresh to it")
    .option("-y, --yes", "do not ask")
    .action(async ({ yes }: { yes?: boolean }, command: Command) => {
      async function rotate(archiver: Archiver, options: CallOptions): Promise<KeyChangeResult> {
        if (!yes) await confirmRotation(archiver, options);
        return archiver.rotateKey(options);
      }
      process.exitCode = reportUnchanged(await runCall(command, rotate, printChange("Rotated the key")));
    });
}

function reportUnchanged({ unchanged }: KeyChangeResult): number {
  for (const { file, message } of unchanged)
    warn(["red", "error: "], `${quote(file)} keeps its old encryption: ${message}`);
  for (const hint of new Set(unchanged.map((file) => file.hint))) warn(["cyan", "hint: "], hint);
  return unchanged[0] ? EXIT_CODES[unchanged[0].kind] : 0;
}

function printChange(headline: string): (result: KeyChangeResult) => void {
  return ({ snapshots, layers, unchanged, store, publicKey, recipients }) => {
    const done = describeFiles(snapshots, layers);
    const rest = unchanged.length > 0 ? `, but not to ${plural(unchanged.length, "other file")}` : "";
    say([rest ? "yellow" : "green", headline], `: applied to ${done} in ${quote(store)}${rest}`);
    say(["bold", "Public key  "], publicKey);
    for (const recipient of recipients) say(["bold", "Recipient   "], recipient);
  };
}

async function confirmRotation(archiver: Archiver, options: CallOptions): Promise<void> {
  requireTerminal("rotating the key, which rewrites every snapshot", "add --yes");
  const { recipients } = await archiver.showKey(options);
  const readers = recipients.length > 0 ? `a new key and ${recipients.join(", ")}` : "a new key alone";
  warn(`Every snapshot in ${quote(archiver.store)} will be encrypted afresh, to ${readers}.`);
  warn("Backups of the present key will no longer open them.");
  await confirm("Rotate?", "the key was not rotated", options.signal);
}
