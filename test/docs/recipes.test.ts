// Each recipe, from the text of docs/recipes.md, with a stand-in for the tool that would run it.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, test } from "vitest";
import { fleet } from "../support/fleet.js";
import { PROJECT } from "../support/sandbox.js";

const page = readFileSync(`${PROJECT}/docs/recipes.md`, "utf8");
const blockWith = (text) => [...page.matchAll(/```\w+\n(.*?)```/gs)].find(([block]) => block.includes(text))[1];

/** A fleet with both commands on the PATH. `shell` runs a line that must succeed. */
function installed(script = "") {
  const box = fleet(
    `mkdir $ROOT/bin; for name in ws-archive ws-unarchive; do ln -s ${PROJECT}/bin/$name.cjs $ROOT/bin/$name; done; ${script}`,
  );
  const env = { ...box.env, PATH: `${box.root}/bin:${box.env.PATH}` };
  function shell(line, options) {
    const { status, stdout, stderr } = spawnSync("sh", ["-ec", line], { env, encoding: "utf8", ...options });
    expect(status, stderr).toBe(0);
    return stdout.trim();
  }
  return { ...box, env, shell };
}

test("what a turn deleted is listed and put back", () => {
  const box = installed("mess");
  const fire = () => box.shell("ws-archive hook checkpoint", { input: JSON.stringify({ cwd: box.ws }) });
  fire();
  box.sh("git clean -qfdx");
  fire();
  expect(box.shell(blockWith("ws-archive undo"), { cwd: box.ws })).toContain("deleted .env");
  expect(box.sh("cat .env")).toBe("PASSWORD=swordfish");
});

test("an MCP client starts the server from its settings", async () => {
  const box = installed();
  const { command, args } = JSON.parse(blockWith("mcpServers").replace("/home/me/app", box.repo)).mcpServers[
    "ws-archive"
  ];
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
