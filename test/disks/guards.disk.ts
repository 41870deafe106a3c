// The guards that depend on the system. In the darwin pass they use open(2)'s locks and the real lsof.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createArchiver } from "../../src/index.js";
import { platform } from "../../src/system/platform/current.js";
import { isLocked } from "../../src/system/platform/lock.js";
import { ancestorPids } from "../../src/system/platform/processes.js";
import { fingerprint } from "../support/fingerprint.js";
import { archiverOf, failureOf, noticeOf, plainBox, roundTrip } from "../support/library.js";
import { sandbox, scratch } from "../support/sandbox.js";

const isDarwin = process.env.PASS === "darwin";

/** Starts a program, and waits for its first output. */
async function start(cwd, program, ...args) {
  const child = spawn(program, args, { cwd, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill());
  await once(child.stdout, "data");
  return child;
}

test("the pass takes its own branches", async () => {
  expect([platform.hasProc, platform.lockFlags !== undefined]).toEqual([!isDarwin, isDarwin]);
  expect((await ancestorPids()).at(-1)).toBe(1);
});

test("a key or a store inside the workspace is refused in any spelling", async () => {
  const box = sandbox();
  const { ws, root, store, identity } = box;
  await archiverOf({ store, identity: join(ws, "Caf\u00e9/key.txt") }).exportKey({ to: async () => {} });
  const before = fingerprint(ws);
  const inside = join(root, "TREES/Task/CAFE\u0301");
  const codeWith = async (places) => (await failureOf(archiverOf(places).archive({ path: ws }))).code;
  expect(await codeWith({ store, identity: join(inside, "KEY.TXT") })).toBe("KEY_INSIDE");
  expect(await codeWith({ store: join(inside, "store"), identity })).toBe("STORE_INSIDE");
  expect((await failureOf(archiverOf(box).archive({ path: ws, extraPaths: [join(root, "TREES/TASK")] }))).code).toBe(
    "USAGE",
  );
  expect(fingerprint(ws)).toEqual(before);
});

test("a writer stops a removal: by an odd name, by a mapping, and for an agent by its working folder", async () => {
  const MAPPER = `import mmap, os, sys
with open("mapped", "r+b") as file: memory = mmap.mmap(file.fileno(), 0)
os.closerange(3, 64); print(flush=True); sys.stdin.read()`;
  const odd = "Caf\u00e9 \x01\\n\n.log";
  const holders = [
    [odd, "OPEN_FOR_WRITING", ["bash", "-c", 'exec 3>>"$0"; cd /; echo; read', odd.toUpperCase()]],
    ["mapped", "OPEN_FOR_WRITING", ["python3", "-c", MAPPER]],
    ["sub", "IN_USE", ["bash", "-c", "cd SUB; echo; read"]],
  ];
  const tries = holders.map(async ([name, code, command]) => {
    const box = plainBox({ [odd]: "", mapped: "content", sub: { folder: true } });
    await start(box.ws, ...command);
    const origin = code === "IN_USE" ? "agent" : "user";
    const error = await failureOf(archiverOf(box).archive({ path: box.ws, plain: true, origin }));
    expect([error.code, error.paths.map((path) => path.toLowerCase())]).toEqual([
      code,
      [join(box.ws, name).toLowerCase()],
    ]);
    expect(error.message).toContain(command[0]);
    expect(existsSync(join(box.ws, name))).toBe(true);
  });
  await Promise.all(tries);
});

test("a lock holds between processes, and dies with its holder", async () => {
  const folder = scratch();
  const holder = await start("/", "bash", "-c", 'exec 3<"$0"; flock 3; echo; read', folder);
  expect(await isLocked(folder)).toBe(true);
  holder.kill("SIGKILL");
  await once(holder, "exit");
  expect(await isLocked(folder)).toBe(false);
});

test("two archives of one workspace by two spellings make one snapshot", async () => {
  const box = sandbox();
  const paths = [box.ws, join(box.root, "Trees/TASK")];
  const results = await Promise.all(paths.map((path) => archiverOf(box).archive({ path })));
  expect(results.map(({ status }) => status).sort()).toEqual(["already-archived", "archived"]);
  expect(box.snapshots()).toHaveLength(1);
});

test("what this system cannot save is named, and prune syncs the restore before it deletes", async () => {
  const box = sandbox();
  box.sh("mess");
  const { archived } = await roundTrip(box, {});
  expect(noticeOf(archived, "flags-unsaved") !== undefined).toBe(isDarwin);
  expect((await archiverOf(box).prune({ keepLast: 0 })).snapshots).toHaveLength(1);
});

test("the commands, with a removal in the background", () => {
  const { sh, json, ws } = sandbox();
  sh("mess");
  const before = fingerprint(ws);
  json("ws-archive", [ws.toUpperCase().replace(/^.*\/DISK/, process.env.FOLDING_DISK), "--background"]);
  json("ws-unarchive", [ws]);
  expect(fingerprint(ws)).toEqual(before);
});

test("the self-test passes, and leaves nothing", async () => {
  const folder = join(scratch(), "tried");
  mkdirSync(folder);
  const { checks } = await createArchiver({ config: false }).selfTest({ folder });
  expect(checks.filter(({ status }) => status === "problem")).toEqual([]);
  expect(checks[0].message).toContain("differ in case for one");
  expect(readdirSync(folder)).toEqual([]);
});
