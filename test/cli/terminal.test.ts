import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { describeProgress } from "../../src/cli/progress.js";
import { litter } from "../support/library.js";
import { PROJECT, sandbox } from "../support/sandbox.js";
import { works } from "../support/user.js";

const lineFor = (command) => `"${process.execPath}" "${PROJECT}/bin/${command}.cjs"`;
const [ARCHIVE, UNARCHIVE] = ["ws-archive", "ws-unarchive"].map(lineFor);
const ERASE = "\r\x1b[K";
const isColoured = (text) => text.split("\x1b[").some((piece, at) => at > 0 && /^\d+m/.test(piece));

describe.skipIf(!works("script -qec true /dev/null"))("on a terminal", () => {
  const onTerminal = (box, line, variables = "TERM=xterm") =>
    box.sh(`${variables} script -qec '${line}' /dev/null </dev/null; echo .`, box.root);

  test("a bar shows bytes, files and time left, fits the width, and is erased before the result", () => {
    const box = sandbox();
    box.sh("head -c 5000000 /dev/urandom >large");
    const archived = onTerminal(box, `${ARCHIVE} $WS`);
    for (const phase of ["capture", "verify", "remove"]) {
      expect(archived).toMatch(
        new RegExp(`${phase} \\[[#-]{20}\\] [^/]+/5.0 MB, \\d+/\\d+ files, [\\d-]+:[\\d-]{2} left`),
      );
    }
    expect(archived).toContain(`${ERASE}\x1b[32mArchived `);
    const draws = onTerminal(box, `stty cols 30; printf .; ${UNARCHIVE} $WS`).split(ERASE);
    expect(draws.pop()).toContain("Restored");
    expect(Math.max(...draws.map((draw) => draw.length))).toBe(29);
  });

  test("NO_COLOR takes the colour and leaves the bar; a dumb terminal and a file get neither", () => {
    const box = sandbox();
    const plain = onTerminal(box, `${ARCHIVE} $WS --keep`, "TERM=xterm NO_COLOR=1");
    expect([isColoured(plain), plain.includes(ERASE)]).toEqual([false, true]);
    expect(onTerminal(box, `${ARCHIVE} $WS --keep`, "TERM=dumb")).toMatch(/^Took a snapshot[ -~\r\n]+$/);
    expect(onTerminal(box, `${ARCHIVE} $WS --keep 2>errors`)).not.toContain(ERASE);
    expect(onTerminal(box, `${ARCHIVE} $WS --json >result`)).toContain("capture [");
    expect(JSON.parse(box.sh("cat errors result", box.root)).results).toMatchObject([{ status: "archived" }]);
  });
});

test.each([
  [{ files: 7, bytes: 0, totalFiles: 0, totalBytes: 0 }, "step 7 files"],
  [{ files: 0, bytes: 0, totalFiles: 2, totalBytes: 0 }, "step [--------------------] 0/2 files, -:-- left"],
  [
    { files: 500, bytes: 1e6, totalFiles: 2000, totalBytes: 4e6 },
    "step [#####---------------] 1.0 MB/4.0 MB, 500/2,000 files, 1:30 left",
  ],
])("the bar for %j after half a minute", (progress, text) => {
  expect(describeProgress({ phase: "step", ...progress }, 30_000)).toBe(text);
});

test("a reader that leaves early, as head does, stops nothing and causes no error", () => {
  const box = sandbox();
  box.sh("git worktree add -q ../two; git worktree add -q ../three");
  const shown = box.sh(`${ARCHIVE} trees/* 2>&1 | head -n 1; ${ARCHIVE} --help 2>errors | true; cat errors`, box.root);
  expect(shown).toMatch(/^Archived task-[^\n]*$/);
  expect(readdirSync(join(box.root, "trees"))).toEqual([]);
});

test.skipIf(!existsSync("/dev/full"))("output that cannot be written is a failure", () => {
  const said = sandbox().sh(`${ARCHIVE} list 2>&1 >/dev/full || echo $?`);
  expect(said).toMatch(/^error: cannot write the output.*\n1$/);
});

test("Ctrl-C during a capture stops it cleanly, and no further path is begun", async () => {
  const box = sandbox();
  box.sh("git worktree add -q ../next; truncate -s 500G endless.log");
  const look = () => box.sh("ls -lAR --full-time $ROOT/trees; git for-each-ref; git worktree list");
  const before = look();
  const args = [join(PROJECT, "bin/ws-archive.cjs"), box.ws, join(box.ws, "../next")];
  const child = spawn(process.execPath, args, { env: box.env, stdio: ["ignore", "ignore", "pipe"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [said, closed] = [child.stderr.toArray(), once(child, "close")];
  await vi.waitUntil(() => litter(box).some((name) => name.endsWith(".partial")), { timeout: 120_000 });
  child.kill("SIGINT");
  expect(await closed).toEqual([130, null]);
  expect((await said).join("")).toMatch(/^error: stopped on request; nothing was lost$/m);
  expect(look()).toBe(before);
  expect([...box.snapshots(), ...litter(box)]).toEqual([]);
});
