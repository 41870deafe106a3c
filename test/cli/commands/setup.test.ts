// With stand-ins for the clients. The real ones are in test/clients.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PROJECT, sandbox } from "../../support/sandbox.js";

/** The PATH holds only what is linked here, so that no real client can be found. */
function withClient(name, script = "") {
  const box = sandbox();
  box.sh(`mkdir $ROOT/bin; cd $ROOT/bin; ln -s $(command -v git) "${process.execPath}" .
    printf '%s\\n' '#!/bin/sh' 'echo "$PWD: $*" >>$ROOT/calls' '${script}' >${name}; chmod +x ${name}`);
  const env = { PATH: `${box.root}/bin:.`, XDG_DATA_HOME: `${box.home}/it's data` };
  const folder = `${env.XDG_DATA_HOME}/ws-archive-plugins/${name}`;
  const setup = (...flags) => box.run("ws-archive", ["setup", name, ...flags], { env });
  const calls = () => readFileSync(`${box.root}/calls`, "utf8").replaceAll(folder, "DIR").trim().split("\n");
  return { ...box, env: { ...box.env, ...env }, folder, setup, calls };
}

test("it installs through the client's own commands, can be repeated, and removes all that it wrote", () => {
  const box = withClient("gemini", '[ $2 = install ] || { echo "Extension not found." >&2; exit 1; }');
  expect(box.setup("--dry-run").stdout).toMatch(/^Would write.*Would run: gemini extensions install/s);
  expect([existsSync(box.folder), existsSync(`${box.root}/calls`)]).toEqual([false, false]);
  expect(box.setup()).toMatchObject({ status: 0, stdout: expect.stringContaining("Left to you") });
  expect(JSON.parse(box.setup("--json").stdout)).toMatchObject({ status: "installed", store: box.store });
  const once = ["DIR: extensions uninstall ws-archive", "DIR: extensions install DIR --consent"];
  expect(box.calls()).toEqual([...once, ...once]);
  expect([box.setup("--remove").status, box.setup("--remove").status]).toEqual([0, 0]);
  expect(box.sh(`ls -A "${box.env.XDG_DATA_HOME}"`)).toBe("");
});

test("it names a client that is missing or fails, and keeps the files that the client still uses", () => {
  const box = withClient("codex", '[ $2 != remove ] || { echo "config.toml is broken" >&2; exit 1; }');
  expect(box.setup().stdout).toMatch(/trust the two hooks/);
  expect(box.setup("--remove")).toMatchObject({ status: 1, stderr: expect.stringContaining("config.toml is broken") });
  expect(existsSync(`${box.folder}/ws-archive.sh`)).toBe(true);
  box.sh("cp $ROOT/bin/codex $ROOT/claude");
  const missing = box.run("ws-archive", ["setup", "claude"], { env: box.env });
  expect(missing).toMatchObject({ status: 1, stderr: expect.stringContaining("Claude Code is not installed") });
});

test("its hooks outlast a reset PATH and an upgrade, and no workspace's variables redirect them", () => {
  const box = withClient("claude");
  box.sh(`mkdir $ROOT/v1; cp -r ${PROJECT}/bin ${PROJECT}/dist $ROOT/v1; ln -s $(command -v flock) $ROOT/bin`);
  expect(spawnSync(process.execPath, [`${box.root}/v1/bin/ws-archive.cjs`, "setup", "claude"], box).status).toBe(0);
  const { hooks } = JSON.parse(readFileSync(`${box.folder}/plugins/ws-archive/hooks/hooks.json`, "utf8"));
  const env = { HOME: box.home, PATH: "/nowhere", WS_ARCHIVE_STORE: `${box.root}/other`, NODE_OPTIONS: "-r ./gone" };
  function fire(name) {
    box.sh("echo more >>app.txt");
    const input = JSON.stringify({ hook_event_name: name, cwd: box.ws });
    return [
      spawnSync("/bin/sh", ["-c", hooks[name][0].hooks[0].command], { env, input }).status,
      box.snapshots().length,
    ];
  }
  expect(fire("UserPromptSubmit")).toEqual([0, 1]);
  box.sh("mv $ROOT/v1 $ROOT/v2");
  expect([fire("Stop"), fire("PreToolUse")]).toEqual([
    [1, 1],
    [2, 1],
  ]);
  box.sh("ln -s $ROOT/v2/bin/ws-archive.cjs $ROOT/bin/ws-archive");
  expect(fire("Stop")).toEqual([0, 2]);
});
