import type { Command } from "commander";
import type { Archiver, CallOptions, KeyChangeResult } from "../../index.js";
import { plural, quote } from "../../report/text.js";
import { canAsk, confirm } from "../confirm.js";
import { EXIT_CODES, say, usageError, warn } from "../output.js";
import { runCall } from "../session.js";

export function addKeyAccess(key: Command): void {
  key
    .command("add")
    .description("let a recovery or team key open every snapshot, old and new")
    .argument("<recipient>", "a public key, age1...")
    .action((recipient: string, _: unknown, command: Command) =>
      change(command, "Added the recipient", (archiver, options) => archiver.addRecipient({ ...options, recipient })),
    );
  key
    .command("remove")
    .description("take a recipient off, and encrypt every snapshot afresh without it")
    .argument("<recipient>", "a public key, age1...")
    .action((recipient: string, _: unknown, command: Command) =>
      change(command, "Removed the recipient", (archiver, options) =>
        archiver.removeRecipient({ ...options, recipient }),
      ),
    );
  key
    .command("rotate")
    .description("make a new key, and encrypt every snapshot afresh to it")
    .option("-y, --yes", "do not ask")
    .action(({ yes }: { yes?: boolean }, command: Command) =>
      change(command, "Rotated the key", async (archiver, options) => {
        if (!yes) await confirmRotation(archiver, options);
        return archiver.rotateKey(options);
      }),
    );
}

async function change(
  command: Command,
  headline: string,
  use: (archiver: Archiver, options: CallOptions) => Promise<KeyChangeResult>,
): Promise<void> {
  const { unchanged } = await runCall(command, use, (result) => print(headline, result));
  for (const { file, message } of unchanged)
    warn(["red", "error: "], `${quote(file)} keeps its old encryption: ${message}`);
  for (const hint of new Set(unchanged.map((file) => file.hint))) warn(["cyan", "hint: "], hint);
  if (unchanged[0]) process.exitCode = EXIT_CODES[unchanged[0].kind];
}

function print(headline: string, result: KeyChangeResult): void {
  const { snapshots, layers, unchanged, store, publicKey, recipients } = result;
  const done = plural(snapshots, "snapshot") + (layers > 0 ? ` and ${plural(layers, "shared layer")}` : "");
  const rest = unchanged.length > 0 ? `, but not to ${plural(unchanged.length, "other file")}` : "";
  say([rest ? "yellow" : "green", headline], `: applied to ${done} in ${quote(store)}${rest}`);
  say(["bold", "Public key  "], publicKey);
  for (const recipient of recipients) say(["bold", "Recipient   "], recipient);
}

async function confirmRotation(archiver: Archiver, options: CallOptions): Promise<void> {
  if (!canAsk()) {
    throw usageError("rotating the key rewrites every snapshot, and there is no terminal to ask", "add --yes");
  }
  const { recipients } = await archiver.showKey(options);
  const readers = recipients.length > 0 ? `a new key and ${recipients.join(", ")}` : "a new key alone";
  warn(`Every snapshot in ${quote(archiver.store)} will be encrypted afresh, to ${readers}.`);
  warn("Backups of the present key will no longer open them.");
  if (await confirm("Rotate?", options.signal)) return;
  const { WsArchiveError } = await import("../../index.js");
  throw new WsArchiveError("ABORTED", "the key was not rotated", "run it again when ready");
}
