// Each recipe, from the text of docs/recipes.md, with a stand-in for the tool that would run it.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, test, vi } from "vitest";
import { fleet } from "../support/fleet.js";
import { litter } from "../support/library.js";
import { PROJECT } from "../support/sandbox.js";
import { works } from "../support/user.js";

const page = readFileSync(`${PROJECT}/docs/recipes.md`, "utf8");
const blockWith = (text) => [...page.matchAll(/```\w+\n(.*?)```/gs)].find(([block]) => block.includes(text))[1];
const hookOf = (event) => JSON.parse(blockWith(`"${event}"`)).hooks[event][0].hooks[0].command;

/** A fleet with both commands on the PATH. `shell` runs a line that must succeed. */
function installed(script = "") {
  const box = fleet(
    `mkdir $ROOT/bin; for name in ws-archive ws-unarchive; do ln -s ${PROJECT}/bin/$name.cjs $ROOT/bin/$name; done; ${script}`,
  );
  const env = { ...box.env, PATH: `${box.root}/bin:${box.env.PATH}`, CLAUDE_PROJECT_DIR: box.repo };
  function shell(line, options) {
    const { status, stdout, stderr } = spawnSync("sh", ["-ec", line], { env, encoding: "utf8", ...options });
    expect(status, stderr).toBe(0);
    return stdout.trim();
  }
  return { ...box, env, shell };
}

test.skipIf(!works("jq --version"))("Claude Code's hooks make a worktree and archive it", async () => {
  const box = installed();
  const fire = (name, fields) =>
    box.shell(hookOf(name), {
      cwd: box.repo,
      input: JSON.stringify({ hook_event_name: name, cwd: box.repo, ...fields }),
    });
  const path = fire("WorktreeCreate", { name: "bold-oak" });
  box.sh("mess", path);
  fire("WorktreeRemove", { worktree_path: path });
  expect(existsSync(path)).toBe(false);
  await box.archiver.unarchive({ workspace: "bold-oak" });
  expect(box.sh("cat .env; git branch --show-current", path)).toBe("PASSWORD=swordfish\nbold-oak");
  expect(fire("WorktreeCreate", { name: "bold-oak" })).toBe(path);
  await vi.waitUntil(() => litter(box).length === 0, { timeout: 60_000 });
});

test("a checkpoint after each turn can be gone back to, and pruned", () => {
  const box = installed("mess");
  const endTurn = () => box.shell(hookOf("Stop"), { cwd: `${box.ws}/lib` });
  expect([endTurn(), endTurn(), box.snapshots().length]).toEqual(["", "", 1]);
  box.sh("git clean -qfdx");
  expect([endTurn(), box.snapshots().length]).toEqual(["", 2]);
  box.shell(blockWith("--in-place"), { cwd: box.ws });
  expect(box.sh("cat .env")).toBe("PASSWORD=swordfish");
});

test("an MCP client starts the server from its settings", async () => {
  const box = installed();
  const { command, args } = JSON.parse(blockWith("mcpServers").replace("/home/me/app", box.repo)).mcpServers[
    "ws-archive"
  ];
  expect(blockWith("claude mcp add").trim().split(" -- ")[1]).toBe(`${command} ${args[0]}`);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: box.env, cwd: box.root }));
  const { structuredContent } = await client.callTool({ name: "list_workspaces" }).finally(() => client.close());
  expect(structuredContent.workspaces).toMatchObject([{ path: box.ws }]);
});

test("worktrunk's pre-remove saves what it then deletes", async () => {
  const box = installed("work a; mess");
  const command = JSON.parse(blockWith("pre-remove").split(" = ")[1]).replace("{{ worktree_path }}", box.ws);
  box.shell(command, { cwd: box.ws });
  box.sh("git worktree remove --force $WS; git branch -qD task", box.repo);
  await box.archiver.unarchive({ workspace: "task" });
  expect(box.sh("cat .env; git branch --show-current; git ls-files a")).toBe("PASSWORD=swordfish\ntask\na");
});

test("the nightly sweep works with cron's environment, and says nothing", () => {
  const box = installed(`
    old idle 40; old recent 10; old landed 10; GIT_COMMITTER_DATE=$(date -R -d '3 days ago') work a; age 3; land git merge landed
    ln -s $ROOT/trees $HOME/code`);
  const [path, ...lines] = blockWith("30 3 * * *").trim().split("\n");
  const env = { HOME: box.home, PATH: `${box.root}/bin:${dirname(process.execPath)}:${path.slice("PATH=".length)}` };
  for (const line of lines) expect(box.shell(line.split(" ").slice(5).join(" "), { env, cwd: box.home })).toBe("");
  expect(box.left()).toEqual(["recent", "task"]);
});
