// The plugin for each agent's client: its files, and the client's own commands that install and remove it.
import { shellWord } from "../../report/text.js";

export interface Client {
  title: string;
  /** Its package on npm. */
  source: string;
  /** Paths in the plugin's folder, and what they hold. `launcher` is the program that hooks and the server start. */
  files(launcher: string): Record<string, string>;
  install(folder: string): string[][];
  remove: string[][];
  /** For a question that its commands ask. */
  answer?: string;
  /** What the person must still do. */
  todo: string[];
}

/** A client that has waited this long for a hook goes on without it. */
export const HOOK_SECONDS = 600;

const NAME = "ws-archive";
const PLUGIN = `${NAME}@${NAME}`;
const ABOUT = {
  name: NAME,
  version: PACKAGE_VERSION,
  description: "Checkpoints the checkout before and after each turn, ignored files included, and gets files back",
};

const SKILL = `---
name: undo
description: Get back files that were deleted or overwritten in this checkout, also untracked and ignored ones such as .env. Use it when something is lost, before you write it anew.
---

ws-archive takes a checkpoint of the checkout before and after each turn. Checkpoints leave out what a tool can make
again, such as node_modules, and huge ignored folders.

- **A file or folder is missing.** Call the tool \`recover_files\` with the checkout's path as \`workspace\`, and the
  \`paths\` from its top folder. It overwrites nothing. For an older version, give a \`snapshot\` from \`list_checkpoints\`.
- **A file has the wrong content, or a whole turn went wrong.** Only the user replaces files. Ask them to run
  \`ws-archive undo PATH\`, or \`ws-archive undo\` for the whole checkout, in their own terminal.
- **A worktree is gone.** Find it with \`list_workspaces\`, and call \`unarchive_workspace\`.
- **Before a risky step** in the middle of a turn, call \`checkpoint_workspace\`.
`;

export const CLIENTS = {
  claude: {
    title: "Claude Code",
    source: "@anthropic-ai/claude-code",
    files: (launcher) =>
      marketplace(launcher, {
        ...checkpointsAt(["UserPromptSubmit", "Stop", "SubagentStop"], launcher, HOOK_SECONDS),
        // Exit code 2 denies the tool, so a hook that crashes does not let the worktree go.
        PreToolUse: [{ matcher: "ExitWorktree", hooks: [hook(launcher, HOOK_SECONDS, 2)] }],
      }),
    install: (folder) => [
      ["plugin", "marketplace", "add", folder],
      ["plugin", "install", PLUGIN],
    ],
    remove: [
      ["plugin", "uninstall", PLUGIN],
      ["plugin", "marketplace", "remove", NAME],
    ],
    todo: [],
  },
  codex: {
    title: "Codex",
    source: "@openai/codex",
    files: (launcher) => marketplace(launcher, checkpointsAt(["UserPromptSubmit", "Stop"], launcher, HOOK_SECONDS)),
    install: (folder) => [
      ["plugin", "marketplace", "add", folder],
      ["plugin", "add", PLUGIN],
    ],
    remove: [
      ["plugin", "remove", PLUGIN],
      ["plugin", "marketplace", "remove", NAME],
    ],
    todo: ["Start codex in a terminal, and trust the two hooks. Until then it skips them, and nothing is saved."],
  },
  gemini: {
    title: "Gemini CLI",
    source: "@google/gemini-cli",
    files: (launcher) => ({
      // biome-ignore lint/suspicious/noTemplateCurlyInString: Gemini CLI fills it in.
      "gemini-extension.json": json({ ...ABOUT, mcpServers: servers(launcher, "${workspacePath}") }),
      "hooks/hooks.json": json({ hooks: checkpointsAt(["BeforeAgent", "AfterAgent"], launcher, HOOK_SECONDS * 1000) }),
      "skills/undo/SKILL.md": SKILL,
    }),
    // It installs nothing over an extension that is there.
    install: (folder) => [
      ["extensions", "uninstall", NAME],
      ["extensions", "install", folder, "--consent"],
    ],
    // Whether to trust the plugin's folder.
    answer: "y\n",
    remove: [["extensions", "uninstall", NAME]],
    todo: ["Trust each project's folder when Gemini CLI asks. It now trusts the plugin's."],
  },
} satisfies Record<string, Client>;

/** Claude Code and Codex install plugins from a marketplace, which may be a folder with one plugin. */
function marketplace(launcher: string, hooks: object): Record<string, string> {
  const [author, plugin] = [{ name: NAME }, `plugins/${NAME}`];
  const plugins = [{ name: NAME, source: `./${plugin}` }];
  return {
    ".claude-plugin/marketplace.json": json({ name: NAME, description: ABOUT.description, owner: author, plugins }),
    [`${plugin}/.claude-plugin/plugin.json`]: json({ ...ABOUT, author }),
    [`${plugin}/.mcp.json`]: json({ mcpServers: servers(launcher) }),
    [`${plugin}/hooks/hooks.json`]: json({ hooks }),
    [`${plugin}/skills/undo/SKILL.md`]: SKILL,
  };
}

function servers(launcher: string, cwd?: string): object {
  return { [NAME]: { command: launcher, args: ["mcp"], cwd } };
}

/** Exit code 2 would block the prompt, or make the turn go on, so whatever fails exits with 1. */
function checkpointsAt(events: string[], launcher: string, timeout: number): object {
  return Object.fromEntries(events.map((event) => [event, [{ hooks: [hook(launcher, timeout, 1)] }]]));
}

function hook(launcher: string, timeout: number, failure: number): object {
  return { type: "command", command: `${shellWord(launcher)} hook checkpoint || exit ${failure}`, timeout };
}

function json(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
