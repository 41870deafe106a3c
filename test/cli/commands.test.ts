import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { PROJECT, sandbox } from "../support/sandbox.js";
import { plant } from "../support/trees.js";

const SIZE = "[\\d.]+ [kM]?B";
/** Matches a whole output of these lines, each a regular expression. */
const lines = (...patterns) => expect.stringMatching(new RegExp(`^${patterns.join("\n")}\n$`));

test("a first run needs no set-up, says once where the key is, and makes the round trip", () => {
  const box = sandbox();
  box.sh("echo new >new.txt; save; mess");
  const before = fingerprint(box.ws);
  const env = { WS_ARCHIVE_STORE: undefined, WS_ARCHIVE_IDENTITY: undefined };
  const [store, key] = [".local/share/ws-archive", ".config/ws-archive/identity.txt"].map((to) => join(box.home, to));
  const counts = "1 commit, 1 changed, 1 untracked, 2 ignored files";

  const first = box.run("ws-archive", ["."], { env, cwd: box.ws });
  const id = /task-[0-9a-f]+/.exec(first.stdout)?.[0];
  expect(first).toMatchObject({
    status: 0,
    stdout: lines(`Archived ${id}: ${counts}`, `${SIZE} freed, ${SIZE} stored. Restore with: ws-unarchive ${id}`),
    stderr: lines(`note: Made a new key at ${key}.* back it up with ws-archive key export .*`),
  });
  expect([store, key].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  expect(readdirSync(join(box.root, "trees"))).toEqual([]);

  expect(box.run("ws-archive", ["trees/task/"], { env })).toMatchObject({
    status: 0,
    stdout: `Already archived as ${id}. Restore with: ws-unarchive ${id}\n`,
  });
  expect(box.run("ws-archive", ["list"], { env }).stdout).toMatch(
    new RegExp(`^${id} +archived +task .*${box.ws}`, "m"),
  );
  expect(box.run("ws-unarchive", [id], { env })).toMatchObject({
    status: 0,
    stdout: `Restored ${id} to ${box.ws} on branch task: ${counts}\n`,
    stderr: "",
  });
  expect(box.run("ws-unarchive", ["trees/task"], { env })).toMatchObject({
    status: 0,
    stdout: `Already restored: ${id} is at ${box.ws}\n`,
  });
  expect(fingerprint(box.ws)).toEqual(before);
  expect(box.run("ws-archive", [box.ws], { env })).toMatchObject({ status: 0, stderr: "" });
});

test("--json gives one object on stdout, with the first run's notice in it", () => {
  const box = sandbox();
  const { results, netFreedBytes } = box.json("ws-archive", [box.ws, "--id", "host/1", "-m", "a \u009b note"]);
  const [{ snapshotId, freedBytes, storedBytes }] = results;
  expect(results).toMatchObject([
    { status: "archived", workspaceId: "host/1", path: box.ws, branch: "task", file: box.snapshots()[0] },
  ]);
  expect(results[0].notices).toMatchObject([{ code: "key-created", paths: [box.identity] }]);
  expect(storedBytes).toBe(statSync(results[0].file).size);
  expect(netFreedBytes).toBe(freedBytes - storedBytes);

  const { stdout } = box.run("ws-archive", ["--json", "list"]);
  expect(stdout).not.toContain("\u009b");
  expect(JSON.parse(stdout).workspaces).toMatchObject([
    { id: "host/1", state: "archived", snapshots: [{ id: snapshotId, message: "a \u009b note", origin: "user" }] },
  ]);
  expect(box.json("ws-unarchive", ["host/1"])).toMatchObject({ status: "restored", snapshotId, path: box.ws });
  const failed = box.run("ws-unarchive", ["host/2", "--json"]);
  expect(JSON.parse(failed.stdout).error).toMatchObject({ code: "NO_SUCH_WORKSPACE", kind: "not-found" });
});

test("--keep leaves the checkout, and --snapshot and --to bring back each state beside it", () => {
  const box = sandbox();
  const states = ["mess", "echo later >plan.md"].map((script) => {
    box.sh(script);
    const state = fingerprint(box.ws, { otherBranch: true });
    expect(box.run("ws-archive", [box.ws, "--keep", "--id", "w"]).stdout).toEqual(
      lines("Took a snapshot of w: .*", `Checkout kept, ${SIZE} stored. .* ws-unarchive w --snapshot [12] --in-place`),
    );
    return state;
  });
  const original = fingerprint(box.ws);
  const older = box.run("ws-unarchive", ["w", "--snapshot", "1", "--to", "a/older"]);
  expect(older.stdout).toContain(`to ${box.root}/a/older on branch `);
  expect(older.stderr).toMatch(/^note: .*\btask\b/);
  box.json("ws-unarchive", [box.snapshots()[1], "--to", "a/newer"]);
  expect(["older", "newer"].map((name) => fingerprint(join(box.root, "a", name), { otherBranch: true }))).toEqual(
    states,
  );
  expect(fingerprint(box.ws)).toEqual(original);
  expect(box.run("ws-archive", ["list", "w"]).stdout).toMatch(/0001-[0-9a-f]{8}.*0002-|0002-[0-9a-f]{8}.*0001-/s);
});

test("the restore command that is printed works when pasted, whatever the id and the store are called", () => {
  const box = sandbox();
  const name = "it's \x1b[2J\n$(x)";
  plant(join(box.root, name), { file: "content" });
  const flags = ["--plain", `--id=-${name}`, "--store", "other store", "--identity", "~/my key"];
  const { stdout, status } = box.run("ws-archive", [name, ...flags]);
  expect({ status, stdout }).toEqual({ status: 0, stdout: lines("Archived .*: 1 file", ".*") });
  expect(stdout).not.toContain("\x1b");
  expect([box.store, join(box.root, "other store"), join(box.home, "my key")].map(existsSync)).toEqual([
    false,
    true,
    true,
  ]);
  const command = `'${process.execPath}' '${PROJECT}/bin/ws-unarchive.cjs'`;
  expect(box.sh(stdout.replace(/.*Restore with: ws-unarchive/s, command), box.root)).not.toContain("\x1b");
  expect(readFileSync(join(box.root, name, "file"), "utf8")).toBe("content");
});

test("several paths go on past a failure, with a line for each and the net bytes freed", () => {
  const box = sandbox();
  box.sh("git worktree add -q --lock ../locked; git worktree add -q ../last; head -c 3000000 /dev/zero >zeros");
  const { status, stdout, stderr } = box.run("ws-archive", [".", "../locked", "../missing", "../last"], {
    cwd: box.ws,
  });
  expect(stdout).toEqual(
    lines(
      `Archived task-\\w+: .*\\. 3\\.\\d MB freed, ${SIZE} stored`,
      `Failed ${box.root}/trees/locked`,
      `Failed ${box.root}/trees/missing`,
      "Archived last-\\w+: .*",
      "2 of 4 done; 3\\.\\d MB freed, net",
    ),
  );
  expect(stderr).toEqual(
    lines("note: .*", "error: .*locked.*; nothing was changed", "hint: .*", "error: .*", "hint: .*"),
  );
  expect(status).toBe(3);
  expect(readdirSync(join(box.root, "trees"))).toEqual(["locked"]);
});

test("--dry-run shows sizes by folder and makes nothing, not even a store or a key", () => {
  const box = sandbox();
  box.sh("mkdir -p build/deep; head -c 2000000 /dev/zero >build/deep/a; head -c 30000 /dev/zero >lib/b");
  const before = fingerprint(box.root);
  expect(box.run("ws-archive", [box.ws, "--dry-run"])).toMatchObject({
    status: 0,
    stdout: lines(
      `Would archive ${box.ws}: 1 untracked, 1 ignored file; 2.0 MB before compression`,
      " +SIZE +IGNORED +FILES +FOLDER",
      "2.0 MB +2.0 MB +1 +build",
      " +30 kB +0 B +2 +lib",
      ` +${SIZE} +0 B +4 +\\.`,
    ),
  });
  expect(fingerprint(box.root)).toEqual(before);
});

test("--exclude adds to the user's config file, and both commands say what was dropped", () => {
  const box = sandbox();
  const config = (pattern) => JSON.stringify({ exclude: [pattern] });
  plant(box.home, { ".config/ws-archive/config.json": config("*.log") });
  plant(box.ws, { "a.log": "1", "build/b": "22", "node_modules/c": "333", ".env": "kept", "plan.md": "kept" });
  plant(box.ws, { ".config/ws-archive/config.json": config(".env"), "config.json": config(".env") });
  const flags = ["--exclude", "build/", "--exclude", "node_modules", "--exclude", "plan.md"];
  const dropped = /^note: Excluded.*: a.log, build, node_modules \(3 ignored files, 6 B\)/m;
  const { stderr } = box.run("ws-archive", [".", ...flags], { cwd: box.ws });
  expect(stderr).toMatch(dropped);
  expect(stderr).toMatch(/^note: Saved although .*: plan.md/m);
  expect(box.run("ws-unarchive", [box.ws]).stderr).toMatch(dropped);
  expect(box.sh("cat .env plan.md; ls")).toBe("keptkeptapp.txt\nconfig.json\nlib\nnotes.txt\nplan.md");
});

test("a bare word is a command before it is a folder", () => {
  const box = sandbox();
  plant(box.root, { "list/file": "content" });
  expect(box.run("ws-archive", ["list"]).stdout).toMatch(/^The store holds no workspace/);
  expect(box.run("ws-archive", ["--plain", "list"])).toMatchObject({ status: 2, stderr: lines(".*", ".* ./list") });
  expect(box.run("ws-archive", ["./list", "--plain"]).stdout).toMatch(/^Archived list-/);
});

test.each([
  ["ws-archive", "--id --keep --plain --dry-run --exclude --full-history --message --json --store --identity list"],
  ["ws-unarchive", "--snapshot --to --repo --files-only --json --store --identity"],
])("%s has help with examples and a version, whatever the config file holds", (command, words) => {
  const box = sandbox();
  plant(box.home, { ".config/ws-archive/config.json": "{" });
  const { status, stdout, stderr } = box.run(command, ["--help"]);
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  for (const word of [`Usage: ${command}`, `Examples:\n  ${command} `, ...words.split(" ")])
    expect(stdout).toContain(word);
  const { version } = JSON.parse(readFileSync(join(PROJECT, "package.json"), "utf8"));
  expect(box.run(command, ["--version"])).toMatchObject({ status: 0, stdout: `${version}\n` });
});
