import { readFileSync, rmSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { install, newUser, obstacle } from "./jail.js";

/** `turn` plays a scene with no person there. `tells` is whether the client then prints a hook's `systemMessage`. */
const CLIENTS = {
  claude: {
    source: "@anthropic-ai/claude-code",
    turn: (scene) =>
      `claude -p 'SCENE ${scene}' --output-format stream-json --verbose --allowedTools Bash Agent EnterWorktree ExitWorktree mcp__plugin_ws-archive_ws-archive`,
    tells: true,
  },
  codex: {
    source: "@openai/codex",
    // The flag stands in for the person who trusts the hooks in the terminal interface.
    turn: (scene) => `codex exec --dangerously-bypass-hook-trust --sandbox danger-full-access 'SCENE ${scene}'`,
    tells: false,
  },
  gemini: {
    source: "@google/gemini-cli",
    turn: (scene) => `gemini --model gemini-2.5-flash --skip-trust --yolo --prompt 'SCENE ${scene}'`,
    tells: true,
  },
};

const IGNORED_WORK = "echo KEY=$((6 * 7)) >.env; mkdir node_modules; touch node_modules/{left.js,.package-lock.json}";
const EXIT = { tool: "ExitWorktree", input: { action: "remove", discard_changes: true } };
const SUBAGENT = { description: "work", prompt: "SCENE subagent", isolation: "worktree", run_in_background: false };
const SCENES = {
  wreck: [{ shell: "rm .env" }],
  recover: [
    { shell: "rm .env" },
    { tool: "list_checkpoints", input: { workspace: "." } },
    { tool: "recover_files", input: { workspace: ".", paths: [".env"] } },
  ],
  exit: [
    { tool: "EnterWorktree", input: { name: "fix/login" } },
    { shell: `${IGNORED_WORK}; git commit -qm mine --allow-empty; git init -q inner; cd inner` },
    EXIT,
  ],
  delegate: [{ tool: "Agent", input: SUBAGENT }],
  subagent: [{ shell: IGNORED_WORK }],
  unreadable: [{ tool: "EnterWorktree", input: { name: "closed" } }, { shell: "echo x >.env; chmod 0 .env" }, EXIT],
};

const reason = obstacle();
let root = "";
beforeAll(async () => {
  if (reason) return console.log(`Skipped: ${reason}.`);
  const sources = Object.values(CLIENTS).map(({ source }) => source);
  root = await install(sources);
  for (const source of sources)
    console.log(source, JSON.parse(readFileSync(`${root}/node_modules/${source}/package.json`, "utf8")).version);
});
beforeEach(({ skip }) => skip(reason !== undefined, reason));
afterAll(() => root && rmSync(root, { recursive: true, force: true }));

test.for(Object.keys(CLIENTS))("in %s, what the first turn deleted comes back", async (name) => {
  const { turn, tells } = CLIENTS[name];
  const { sh, sentToModel } = await newUser(root, SCENES);
  // Gemini CLI hands a project's .env to its hooks and servers.
  const secret = "TOKEN=swordfish\nXDG_CONFIG_HOME=/nowhere";
  await sh(`echo '${secret}' >.env; ws-archive setup ${name}; ws-archive setup ${name}`);

  const said = await sh(turn("wreck"));
  expect(said.match(/ws-archive: .*key/g)?.length ?? 0, said).toBe(tells ? 1 : 0);
  expect(await sh("test ! -e .env; ws-archive undo --quiet >/dev/null 2>&1; cat .env")).toBe(secret);
  expect(await sh("ws-archive doctor")).toMatch(/ok +hooks +a hook last ran/);

  await sh(turn("recover"));
  expect(await sh("cat .env")).toBe(secret);
  expect(sentToModel()).toMatch(/deleted \.env.*recovered/);
  expect(sentToModel()).toMatch(/skills\/undo|ws-archive:undo/);
  expect(sentToModel()).not.toMatch(/swordfish|key export/);

  const log = await sh(`ws-archive setup ${name} --remove -q; ws-archive setup ${name} --remove -q; ws-archive log`);
  expect(await sh(turn("wreck"))).not.toMatch(/hook checkpoint|ws-archive\.sh/);
  expect(await sh("test ! -e .env; test ! -e ~/.local/share/ws-archive-plugins; ws-archive log")).toBe(log);
});

test("a worktree that Claude Code deletes comes back whole, and one that cannot be saved stays", async () => {
  const { turn } = CLIENTS.claude;
  const { sh, sentToModel } = await newUser(root, SCENES);
  await sh(`ws-archive setup claude; ${turn("exit")}; ${turn("delegate")}`);
  expect(await sh("ls -A .claude/worktrees; git branch --format='%(refname:short)'")).toBe("main");

  await sh("git reflog expire --expire=now --all; git gc -q --prune=now; ws-unarchive --all");
  const look = "cat .env; ls node_modules; git log -1 --format=%s";
  expect(await sh(`cd .claude/worktrees/fix*; ${look}`)).toBe("KEY=42\nleft.js\nmine");
  expect(await sh(`cd .claude/worktrees/agent-*; ${look}`)).toBe("KEY=42\nleft.js\nstart");

  await sh(`${turn("unreadable")}; test -e .claude/worktrees/closed/.env`);
  expect(sentToModel()).toContain("The worktree could not be saved");
});
