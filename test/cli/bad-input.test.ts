import { rmSync } from "node:fs";
import { join } from "node:path";
import { generateIdentity } from "age-encryption";
import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { archiverOf } from "../support/library.js";
import { sandbox } from "../support/sandbox.js";
import { plant } from "../support/trees.js";

/** Each case is a command line, its exit code, what the error and its hint must say, and variables to set. */
function expectErrors(box, cases, look) {
  const before = look();
  for (const [line, status, pattern, env] of cases) {
    const [command, ...args] = Array.isArray(line) ? line : line.split(" ");
    const done = box.run(command, args, { env });
    const said = `${line}: ${done.stderr}`;
    expect.soft({ status: done.status, stdout: done.stdout }, said).toEqual({ status, stdout: "" });
    expect.soft(done.stderr, said).toMatch(/^error: [^\n]{10,500}\nhint: [^\n]{8,300}\n$/);
    expect.soft(done.stderr, said).toMatch(pattern);
  }
  expect(look()).toEqual(before);
}

test("before the first run, bad input gets a short error and its exit code, and makes nothing", () => {
  const box = sandbox();
  plant(box.root, { "broken/ws-archive/config.json": '{\n"exclud": []}', loop: { symlink: "loop" }, file: "text" });
  const cases = [
    ["ws-archive", 2, /no path.*--help/s],
    [["ws-archive", ""], 2, /path is empty/],
    ["ws-archive trees/nothing", 4, /nothing does not exist/],
    ["ws-archive file/below", 4, /below does not exist/],
    ["ws-archive loop", 2, /loop.*loop of links/],
    [`ws-archive ${"n".repeat(256)}`, 2, /too long/],
    ["ws-archive trees/task/app.txt", 2, /app.txt is not a folder/],
    ["ws-archive trees", 3, /not a git checkout; nothing was changed/],
    ["ws-archive lsit trees/task", 2, /did you mean ws-archive list/],
    ["ws-archive restore task", 2, /run ws-unarchive task/],
    ["ws-archive restore task --to there", 2, /run ws-unarchive task/],
    ["ws-archive -q restore task --to there", 2, /run ws-unarchive task/],
    ["ws-archive snapshot trees/task", 2, /run ws-archive checkpoint trees\/task/],
    ["ws-archive snapshot", 2, /run ws-archive checkpoint \(/],
    ["ws-archive undoo --snapshot 1", 2, /did you mean ws-archive undo/],
    ["ws-archive ls", 2, /run ws-archive list/],
    ["ws-archive trees/task --kepe", 2, /--kepe.*--keep/],
    ["ws-archive trees/task --id", 2, /--id.*missing/],
    ["ws-archive trees/task -m --keep", 2, /--keep/],
    ["ws-archive trees/task --exclude --dry-run", 2, /--dry-run/],
    ["ws-archive trees/task --id=", 2, /workspaceId is empty.*1 to 80 char/s],
    ["ws-archive trees/task repo --id one", 2, /one workspace/],
    ["ws-archive trees/task --store=", 2, /store is empty/],
    ["ws-archive trees/task --store file", 2, /store .*file is not a folder/],
    ["ws-archive trees/task", 1, /git was not found.*install git/s, { PATH: "/nowhere" }],
    ["ws-archive trees/task", 2, /line 2 of .*config.json.*"exclude"/s, { XDG_CONFIG_HOME: join(box.root, "broken") }],
    ["ws-archive list one two", 2, /too many arguments/],
    ["ws-unarchive", 2, /workspace/],
    ["ws-unarchive nothing", 4, /no workspace nothing.*ws-archive list/s],
    ["ws-unarchive trees/task --too x", 2, /--too.*--to/],
  ];
  expectErrors(box, cases, () => fingerprint(box.root, { filesOnly: true }));
});

test("with a workspace in the store, bad input changes nothing but the log", async () => {
  const box = sandbox();
  await archiverOf(box).archive({ path: box.ws, workspaceId: "login-fix" });
  plant(box.root, { file: "text", "other-key": { content: await generateIdentity(), mode: 0o600 } });
  rmSync(box.remote, { recursive: true });
  const cases = [
    ["ws-unarchive login-fxi", 4, /did you mean login-fix/],
    ["ws-unarchive login-fix extra", 2, /too many arguments/],
    ["ws-unarchive login-fix --snapshot 7", 4, /no snapshot 7; it has 0001-/],
    ["ws-unarchive login-fix --to=", 2, /to is empty/],
    ["ws-unarchive login-fix --to repo", 3, /something else is at .*repo/],
    ["ws-unarchive login-fix --to file/below", 2, /file is not a folder/],
    ["ws-unarchive login-fix --repo home", 3, /home/],
    ["ws-unarchive login-fix --repo repo --files-only", 2, /leave out --repo/],
    ["ws-unarchive login-fix --identity nothing", 5, /nothing/],
    ["ws-unarchive login-fix --identity other-key", 5, /other-key/],
    ["ws-unarchive login-fix", 1, /git was not found/, { PATH: "/nowhere" }],
    ["ws-unarchive file", 6, /damaged/],
    ["ws-archive list nothing", 4, /no workspace nothing/],
  ];
  const unchanging = ([path, { mode }]) => !/^\.\/store\/(log|locks)/.test(path) && !mode.startsWith("40");
  const look = () => Object.entries(fingerprint(box.root, { filesOnly: true }).files).filter(unchanging);
  expectErrors(box, cases, look);
});

test("help that is asked for a guessed command ends with the right one", () => {
  const { run } = sandbox();
  for (const line of ["help restore", "restore --help"])
    expect(run("ws-archive", line.split(" ")).stderr).toMatch(/hint: .*run ws-unarchive NAME\n$/);
  for (const line of ["help", "--help", "help list", "list --help"])
    expect(run("ws-archive", line.split(" "))).toMatchObject({ status: 0, stderr: "" });
});
