import { basename } from "node:path";
import { Argument, type Command, Option } from "commander";
import { expandHome } from "../../call/settings.js";
import { printable } from "../../report/text.js";
import { withExamples } from "../session.js";

/** Names come from workspaces, so no script lets its shell expand them. */
const SCRIPTS: Record<string, string> = {
  bash: `_ws_archive() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("$(printf %q "$word")")
  done < <(ws-archive completion bash --offer -- "\${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null)
}
complete -o bashdefault -o default -F _ws_archive ws-archive ws-unarchive
`,
  zsh: `#compdef ws-archive ws-unarchive
_ws-archive() {
  local -a offers
  offers=(\${(f)"$(ws-archive completion zsh --offer -- "\${(@Q)words[1,CURRENT]}" 2>/dev/null)"})
  compadd -a offers || _files
}
if [[ $funcstack[1] == _ws-archive ]]; then _ws-archive; else compdef _ws-archive ws-archive ws-unarchive; fi
`,
  fish: `function __ws_archive_offers
    set -l word (commandline -ct)
    set -l offers (ws-archive completion fish --offer -- (commandline -opc) "$word" 2>/dev/null)
    if set -q offers[1]
        printf '%s\\n' $offers
    else
        __fish_complete_path "$word"
    end
end
complete -c ws-archive -f -a '(__ws_archive_offers)'
complete -c ws-unarchive -f -a '(__ws_archive_offers)'
`,
};

/** These take only an id or a path. */
const DISCARDING = ["forget", "prune", "slim"];

export function addCompletion(program: Command, unarchiveProgram: () => Command): void {
  const command = program
    .command("completion")
    .description("print the script that completes commands, flags and workspaces")
    .usage("[options] <shell>")
    .addArgument(new Argument("<shell>", "the shell").choices(Object.keys(SCRIPTS)))
    .addOption(new Option("--offer").hideHelp())
    .allowExcessArguments()
    .action(async (shell: string, { offer, json }: { offer?: boolean; json?: boolean }) => {
      const script = SCRIPTS[shell];
      const [, name = "", ...words] = command.args;
      if (!offer) return void process.stdout.write(json ? `${JSON.stringify({ shell, script })}\n` : `${script}`);
      const offers = await offersFor(basename(name).startsWith("ws-unarchive") ? unarchiveProgram() : program, words);
      const fitting = offers.filter((word) => word.startsWith(words.at(-1) ?? "") && printable(word) === word);
      process.stdout.write([...new Set(fitting)].map((word) => `${word}\n`).join(""));
    });
  withExamples(command, [
    ['eval "$(ws-archive completion bash)"', "in ~/.bashrc"],
    ['eval "$(ws-archive completion zsh)"', "in ~/.zshrc, after compinit"],
    ["ws-archive completion fish | source", "in config.fish"],
  ]);
}

/** What can stand in the place of the last word. */
async function offersFor(program: Command, words: string[]): Promise<string[]> {
  let command = program;
  let open: Option | undefined;
  const operands: string[] = [];
  const values = new Map<string, string>();
  // Bash gives `--store=DIR` as three words, and the other shells as one.
  for (const word of words
    .slice(0, -1)
    .flatMap((given) => (/^--[^=]+=/.test(given) ? given.split(/=(.*)/s, 2) : given))) {
    const subcommand = command.commands.find((other) => operands.length === 0 && other.name() === word);
    if (open && word === "=") continue;
    if (open) values.set(open.name(), expandHome(word));
    else if (subcommand) command = subcommand;
    else if (!word.startsWith("-")) operands.push(word);
    open = open
      ? undefined
      : command.options.find(({ long, short, required }) => required && [long, short].includes(word));
  }
  const current = words.at(-1) ?? "";
  const help = command.createHelp();
  if (!open && current.startsWith("-")) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  const subcommands = operands.length === 0 || operands.join() === "help" ? help.visibleCommands(command) : [];
  if (!open && subcommands.length > 0) return subcommands.map((subcommand) => subcommand.name());
  const last = command.registeredArguments.at(-1);
  const place = open ?? command.registeredArguments[operands.length] ?? (last?.variadic ? last : undefined);
  if (place?.argChoices) return place.argChoices;
  if (place?.name() === "by") return ["user", "agent"];
  if (!["workspace", "snapshot", "against"].includes(place?.name() ?? "") || /^[.~/]/.test(current)) return [];

  const { createArchiver } = await import("../../index.js");
  const archiver = createArchiver({ store: values.get("store"), identity: values.get("identity") });
  const isSnapshot = place?.name() === "snapshot";
  const { workspaces } = await archiver.list({
    workspace: isSnapshot ? (values.get("workspace") ?? operands[0]) : undefined,
  });
  if (isSnapshot) return workspaces.flatMap(({ snapshots }) => snapshots.map(({ id }) => id));
  const ids = workspaces.map(({ id }) => id);
  // An id most often begins with its folder's name, so other names are offered only where no id fits.
  if (DISCARDING.includes(command.name()) || ids.some((id) => id.startsWith(current))) return ids;
  return workspaces
    .flatMap(({ path, snapshots }) => [basename(path ?? ""), snapshots.at(-1)?.branch ?? ""])
    .filter(Boolean);
}
