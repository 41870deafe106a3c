// ws-archive setup CLIENT [--dry-run] [--remove]
import { spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { Argument, type Command } from "commander";
import { absolute, dataFolder } from "../../call/settings.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { writeDurably } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { requireSupportedPlatform } from "../../system/platform/support.js";
import { folderOnPath, launcherScript, type Places } from "../clients/launcher.js";
import { CLIENTS, type Client } from "../clients/plugin.js";
import { say, sayJson, sayWrapped } from "../output.js";
import { type CommonFlags, openSession, withExamples } from "../session.js";

type Flags = CommonFlags & { dryRun?: boolean; remove?: boolean };

const LAUNCHER = "ws-archive.sh";
const LONGEST_COMMAND_MS = 300_000;
/** How the clients say that there is nothing to remove. */
const ABSENT = /not found|not configured or installed/i;

export function addSetup(program: Command): void {
  const command = program
    .command("setup")
    .description("have an agent's client take a checkpoint before and after each turn")
    .addArgument(new Argument("<client>", "Claude Code, Codex or Gemini CLI").choices(Object.keys(CLIENTS)))
    .option("--dry-run", "say what would be done, and change nothing")
    .option("--remove", "take the plugin out again; the snapshots stay")
    .action(run);
  withExamples(command, [
    ["ws-archive setup claude", "install the plugin, or renew it"],
    ["ws-archive setup codex --remove", "take it out"],
  ]);
}

async function run(name: keyof typeof CLIENTS, _: unknown, command: Command): Promise<void> {
  const flags = command.optsWithGlobals<Flags>();
  const { dryRun, remove } = flags;
  const client: Client = CLIENTS[name];
  // Not in the package, which an upgrade replaces, and not in the store, which is copied to other machines.
  const folder = join(`${dataFolder()}-plugins`, name);
  const program = requireClient(name, client);
  // A broken config file would fail every hook, but must not keep the plugin from being removed.
  const store = remove ? undefined : (await openSession(command)).archiver.store;
  const files = { ...client.files(join(folder, LAUNCHER)), [LAUNCHER]: launcherScript(placesOf(flags)) };
  const commands = remove ? client.remove : client.install(folder);

  if (!dryRun) {
    if (remove) fs.mkdirs(folder);
    else await writeFiles(folder, files);
    for (const args of commands) runClient(program, args, folder, client);
    if (remove) removeFiles(folder, Object.keys(files));
  }

  const lines = commands.map((args) => [name, ...args].map(shellWord).join(" "));
  const todo = remove ? [] : todoFor(client);
  const status = dryRun ? "dry-run" : remove ? "removed" : "installed";
  if (flags.json) return sayJson({ status, client: name, folder, store, commands: lines, todo, notices: [] });
  if (!remove) say(dryRun ? "Would write" : "Wrote", ` the plugin to ${quote(folder)}`);
  for (const line of lines) say(dryRun ? "Would run: " : "Ran: ", line);
  if (remove) say(dryRun ? "Would delete " : "Deleted ", `${quote(folder)}. The snapshots stay.`);
  else say(`Its hooks and its MCP server save to ${quote(store as string)}`);
  if (todo.length > 0) say(["bold", "Left to you:"]);
  for (const step of todo) sayWrapped(`- ${step}`);
}

function requireClient(name: string, { title, source }: Client): string {
  requireSupportedPlatform();
  const folder = folderOnPath(name);
  if (folder !== undefined) return join(folder, name);
  const message = `${title} is not installed: there is no ${name} on the PATH`;
  throw new WsArchiveError(
    "PROGRAM_MISSING",
    message,
    `install it with npm install -g ${source}, or add it to the PATH`,
  );
}

function placesOf({ store, identity }: Flags): Places {
  const { WS_ARCHIVE_STORE, WS_ARCHIVE_IDENTITY, WS_ARCHIVE_PASSPHRASE_FILE, XDG_CONFIG_HOME, XDG_DATA_HOME } =
    process.env;
  const fixed = (path?: string): string | undefined => path?.trim() && absolute(path.trim());
  return {
    WS_ARCHIVE_STORE: fixed(store ?? WS_ARCHIVE_STORE),
    WS_ARCHIVE_IDENTITY: fixed(identity ?? WS_ARCHIVE_IDENTITY),
    WS_ARCHIVE_PASSPHRASE_FILE: fixed(WS_ARCHIVE_PASSPHRASE_FILE),
    XDG_CONFIG_HOME,
    XDG_DATA_HOME,
  };
}

function todoFor({ title, todo }: Client): string[] {
  const isPassing = process.argv[1]?.includes("/_npx/");
  return [
    ...(isPassing ? ["Install ws-archive with npm install -g, and run setup again: npx may drop this copy."] : []),
    `Restart ${title} where it is running.`,
    ...todo,
    "After a turn in a checkout, run ws-archive doctor. It says when a hook last ran, and whether the key has a backup.",
  ];
}

/** Each is replaced by a rename, because a hook may be running. */
async function writeFiles(folder: string, files: Record<string, string>): Promise<void> {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirs(dirname(join(folder, name)), 0o700);
    await writeDurably(join(folder, name), text, name === LAUNCHER ? 0o700 : 0o600);
  }
}

/** Only what `writeFiles` wrote, and the folders that this empties. */
function removeFiles(folder: string, names: string[]): void {
  for (const name of names) {
    fs.ifPresent(() => fs.unlink(join(folder, name)));
    let parent = dirname(join(folder, name));
    for (; parent.length >= dirname(folder).length; parent = dirname(parent)) fs.rmdirIfEmpty(parent);
  }
}

/** It runs in the plugin's folder: no project's settings apply there, and Gemini CLI trusts the folder that it is in. */
function runClient(program: string, args: string[], cwd: string, client: Client): void {
  const options = { cwd, input: client.answer ?? "", encoding: "utf8", timeout: LONGEST_COMMAND_MS } as const;
  const { status, stdout, stderr, error } = spawnSync(program, args, options);
  const said = `${stdout ?? ""}\n${stderr ?? ""}`.trim();
  const isRemoval = client.remove.some((removal) => removal.join() === args.join());
  if (status === 0 || (isRemoval && status === 1 && ABSENT.test(said))) return;
  const line = [program, ...args].map(shellWord).join(" ");
  const message = `${line} failed: ${quote(said.split("\n").at(-1) || (error?.message ?? `exit code ${status}`))}`;
  const hint = `run that command to see all that it says, or update ${client.title}; then run this one again`;
  throw new WsArchiveError("CLIENT_FAILED", message, hint);
}
