import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { isInMemory } from "../../../src/system/platform/disks.js";
import { fingerprint } from "../../support/fingerprint.js";
import { fleet } from "../../support/fleet.js";
import { asOrdinaryUser, canMount, withMounts } from "../../support/user.js";

const HOOK = ["hook", "checkpoint"];
const PACKAGES = "mkdir node_modules; touch node_modules/left.js node_modules/.package-lock.json";
const EXIT = { hook_event_name: "PreToolUse", tool_name: "ExitWorktree", tool_input: { action: "remove" } };

/** What the hook answers, which must be all that it says. */
function send(run, event, options) {
  const { status, stdout, stderr } = run("ws-archive", HOOK, { ...options, input: JSON.stringify(event) });
  expect([status, stderr]).toEqual([0, ""]);
  return stdout && JSON.parse(stdout);
}

test("it saves each turn of a pinned workspace, tells the person once, and shows in the doctor", async () => {
  const box = fleet("mess; mkdir build; truncate -s 3G build/set.bin");
  await box.archiver.pin({ workspace: box.ws });
  const hooks = async () => (await box.archiver.doctor()).checks.find(({ name }) => name === "hooks").message;
  expect(await hooks()).toMatch(/^no hook has run/);
  const turn = { hook_event_name: "UserPromptSubmit", cwd: `${box.ws}/lib`, prompt: "pasted ".repeat(300_000) };
  const first = send(box.run, turn);
  expect(Object.keys(first)).toEqual(["systemMessage"]);
  for (const word of ["key", "build"]) expect(first.systemMessage).toContain(word);
  box.sh("rm -r lib");
  expect([send(box.run, turn), send(box.run, turn), box.snapshots().length]).toEqual(["", "", 2]);
  expect(await hooks()).toMatch(/^a hook last ran at .* UTC, in .*trees\/task$/);
});

test("it is silent where there is no checkout, and never exits with 2", () => {
  const box = fleet("git init -q $HOME; mkdir $HOME/notes");
  for (const cwd of [box.root, `${box.home}/notes`, box.at("gone"), box.remote])
    expect(send(box.run, { ...EXIT, cwd })).toBe("");
  expect(existsSync(box.store)).toBe(false);
  for (const input of ["", "nonsense", "[]", '{"cwd": 7}'])
    expect(box.run("ws-archive", HOOK, { input }).status).toBe(1);
  expect(box.run("ws-archive", [...HOOK, "--nonsense"]).status).toBe(1);
});

test.for([EXIT, { hook_event_name: "SubagentStop" }])(
  "at $hook_event_name it saves all of the worktree",
  async (event) => {
    const box = fleet(`work a; mess; git init -q inner; ${PACKAGES}`);
    const before = fingerprint(box.ws);
    send(box.run, { hook_event_name: "Stop", cwd: box.ws });
    expect(send(box.run, { ...event, cwd: `${box.ws}/inner` }).hookSpecificOutput).toBeUndefined();
    box.sh("git worktree remove --force $WS; git branch -qD task", box.repo);
    await box.archiver.unarchive({ workspace: box.ws });
    expect(fingerprint(box.ws)).toEqual(before);
  },
);

test("if it cannot save all, it denies the tool that would delete, and no other", () => {
  const box = fleet("mess; chmod 0 .env; echo x >$REPO/.env; chmod 0 $REPO/.env");
  const run = asOrdinaryUser(box);
  const decision = (event) => send(run, { cwd: box.ws, ...event }).hookSpecificOutput?.permissionDecision;
  expect(decision(EXIT)).toBe("deny");
  for (const other of [{ tool_name: "Bash" }, { tool_input: { action: "keep" } }, { cwd: box.repo }])
    expect(decision({ ...EXIT, ...other })).toBeUndefined();
  expect(send(run, { hook_event_name: "SubagentStop", cwd: box.ws })).toEqual({
    systemMessage: expect.stringMatching(/Not all was saved.*\.env/),
  });
  box.sh("mkdir -p $HOME/.config/ws-archive; echo { >$HOME/.config/ws-archive/config.json");
  expect(decision(EXIT)).toBe("deny");
});

test("a subagent that shares the session's worktree costs only a checkpoint", () => {
  const box = fleet("mess");
  const stop = () =>
    send(box.run, { hook_event_name: "SubagentStop", cwd: box.ws }, { env: { CLAUDE_PROJECT_DIR: box.ws } });
  stop();
  expect([stop(), box.snapshots().length]).toEqual(["", 1]);
});

test("at WorktreeRemove it saves all of a clone too", async () => {
  const box = fleet(`git clone -q $REMOTE $ROOT/clone; cd $ROOT/clone; ${PACKAGES}`);
  const path = `${box.root}/clone`;
  const before = fingerprint(path);
  send(box.run, { hook_event_name: "WorktreeRemove", worktree_path: path });
  box.sh("rm -rf $ROOT/clone");
  await box.archiver.unarchive({ workspace: path });
  expect(fingerprint(path)).toEqual(before);
});

test.for([
  ["its repository has moved", "mv $REPO $REPO-moved"],
  ["a commit is damaged", "work a; rm -f $REPO/.git/objects/$(git rev-parse HEAD: | sed 's,..,&/,')"],
])("it saves the files and denies the deletion if %s", ([, script]) => {
  const box = fleet(`mess; ${script}`);
  expect(send(box.run, { ...EXIT, cwd: box.ws }).hookSpecificOutput?.permissionDecision).toBe("deny");
  expect(box.snapshots()).toHaveLength(1);
});

test.skipIf(!isInMemory("/dev/shm"))("it denies the deletion if the store is only in memory", () => {
  const box = fleet("mess");
  const env = { WS_ARCHIVE_STORE: mkdtempSync("/dev/shm/ws-test-") };
  onTestFinished(() => rmSync(env.WS_ARCHIVE_STORE, { recursive: true }));
  expect(send(box.run, { ...EXIT, cwd: box.ws }, { env }).hookSpecificOutput?.permissionDecision).toBe("deny");
});

test.for(["$WS", "$REPO"])("a git object that cannot be read does not cost the checkpoint of %s", async (place) => {
  const object = "$REPO/.git/objects/$(git rev-parse HEAD | sed 's,..,&/,')";
  const box = fleet(`cd ${place}; work a; mess; chmod 0 ${object}`);
  const [cwd, run] = [box.sh(`echo ${place}`), asOrdinaryUser(box)];
  send(run, { hook_event_name: "Stop", cwd });
  expect(box.snapshots()).toHaveLength(1);
  expect(run("ws-archive", ["cat", cwd, ".env"]).stdout).toContain("swordfish");
  // A script may remove the checkout if this succeeds.
  expect(JSON.parse(run("ws-archive", [cwd, "--keep", "--json"]).stdout).results[0].error.code).toBe("UNREADABLE");
  expect(box.snapshots()).toHaveLength(2);
});

test("it says nothing of a log that is written while a turn's checkpoint is taken", async () => {
  const box = fleet("mess");
  send(box.run, { hook_event_name: "Stop", cwd: box.ws });
  const script = "exec >>server.log; echo >&2; while sleep 0.01; do echo line; done";
  const server = spawn("sh", ["-c", script], { cwd: box.ws });
  onTestFinished(() => void server.kill());
  await once(server.stderr, "data");
  expect([send(box.run, { hook_event_name: "Stop", cwd: box.ws }), box.snapshots().length]).toEqual(["", 2]);
});

test.skipIf(!canMount)("where all of a subagent's worktree does not fit, its work is still saved", () => {
  const box = fleet(
    `mess; ${PACKAGES}; head -c 12M /dev/urandom >node_modules/left.js; touch -t 202001010000 node_modules/*`,
  );
  writeFileSync(`${box.root}/event`, JSON.stringify({ hook_event_name: "SubagentStop", cwd: box.ws }));
  const run = withMounts(box, "mkdir -p store; mount -t tmpfs -o size=10m,mode=700 none store; exec <event");
  expect(JSON.parse(run("ws-archive", HOOK).stdout).systemMessage).toMatch(/Not all was saved.*checkpoint was taken/s);
});

test("a turn that ends in a nested repository saves the session's checkout too, but none around that", async () => {
  const box = fleet("mess; git init -q vendor/lib; git init -q $ROOT/trees");
  send(box.run, { hook_event_name: "Stop", cwd: `${box.ws}/vendor/lib` }, { env: { CLAUDE_PROJECT_DIR: box.ws } });
  expect(`${(await box.archiver.cat({ workspace: box.ws, file: ".env" })).content}`).toContain("swordfish");
  expect(box.snapshots()).toHaveLength(2);
});
