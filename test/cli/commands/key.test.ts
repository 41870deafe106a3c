import { spawn } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { typeKeys } from "../../../src/cli/passphrase.js";
import { generateKey } from "../../../src/keys/age.js";
import { secretsIn } from "../../support/key-store.js";
import { lacks } from "../../support/programs.js";
import { PROJECT, sandbox } from "../../support/sandbox.js";

const TOOL = `"${process.execPath}" "${join(PROJECT, "bin/ws-archive.cjs")}"`;
const hasNoTerminal = process.platform !== "linux" || lacks("script");

function archived() {
  const box = sandbox();
  box.sh("mess");
  box.json("ws-archive", [box.ws, "--id", "task"]);
  return box;
}

/** Runs a shell command on a terminal, and types each answer once its question has appeared. */
function converse({ root, env }, command, ...dialogue) {
  const child = spawn("script", ["-qefc", command, "/dev/null"], { cwd: root, env });
  let shown = "";
  let from = 0;
  child.stdout.setEncoding("utf8").on("data", (text) => {
    shown += text;
    if (dialogue.length === 0 || !shown.includes(dialogue[0][0], from)) return;
    from = shown.length;
    // The age command turns echo off, and drops what was typed, only after it has asked.
    const [, answer] = dialogue.shift();
    setTimeout(() => child.stdin.write(answer), command.startsWith("age ") ? 500 : 0);
  });
  return new Promise((resolve) => child.on("close", (status) => resolve({ status, shown })));
}

test("a key goes out and comes back through a pipe", () => {
  const box = archived();
  const exported = box.run("ws-archive", ["key", "export"]);
  expect(exported).toMatchObject({ status: 0, stdout: readFileSync(box.identity, "utf8"), stderr: "" });
  rmSync(box.identity);
  expect(box.run("ws-unarchive", ["task"]).status).toBe(5);
  expect(box.run("ws-archive", ["key", "import", "-"], { input: exported.stdout }).stdout).toContain("Imported 1 key");
  box.json("ws-unarchive", ["task"]);
  expect(box.sh("cat plan.md")).toBe("a plan");
});

test("key alone shows the key, wherever its options stand", async () => {
  const box = sandbox();
  const { secret, recipient } = await generateKey();
  writeFileSync(join(box.root, "other"), secret);
  const option = ["--identity", "other"];
  for (const args of [
    ["key", ...option],
    ["key", "show", ...option],
    ["key", ...option, "show"],
    [...option, "key", "show"],
  ]) {
    expect(box.json("ws-archive", args).publicKey).toBe(recipient);
  }
});

test("mistakes are usage errors that change nothing and repeat no secret", async () => {
  const box = archived();
  const { secret } = await generateKey();
  const before = readFileSync(box.identity);
  for (const args of [
    ["rotate"],
    ["protect"],
    ["export", "--json"],
    ["add", secret],
    ["import", secret],
    [secret],
    ["add"],
  ]) {
    const { status, stdout, stderr } = box.run("ws-archive", ["key", ...args]);
    expect([status, secretsIn(stdout + stderr)], stderr).toEqual([2, null]);
  }
  expect(readFileSync(box.identity)).toEqual(before);
});

test("a file that could not be changed is named, and sets the exit code", () => {
  const box = archived();
  const [file] = box.snapshots();
  chmodSync(file, 0o600);
  truncateSync(file, 1000);
  expect(box.run("ws-archive", ["key", "rotate", "--yes"])).toMatchObject({
    status: 6,
    stderr: expect.stringContaining(file),
  });
});

test("a protected key archives with no passphrase, and restores with one from a file", () => {
  const box = sandbox();
  const env = { WS_ARCHIVE_PASSPHRASE_FILE: join(box.root, "word") };
  writeFileSync(env.WS_ARCHIVE_PASSPHRASE_FILE, "correct hörse\n");
  expect(box.run("ws-archive", ["key", "protect"], { env }).status).toBe(0);
  box.sh("mess");
  box.json("ws-archive", [box.ws, "--id", "task"]);
  expect(existsSync(box.ws)).toBe(false);
  const locked = { status: 5, stderr: expect.stringContaining("WS_ARCHIVE_PASSPHRASE_FILE") };
  expect(box.run("ws-unarchive", ["task"])).toMatchObject(locked);
  const slip = box.run("ws-unarchive", ["task"], { env: { WS_ARCHIVE_PASSPHRASE_FILE: "correct hörse" } });
  expect(slip).toMatchObject(locked);
  expect(slip.stderr).not.toContain("hörse");
  writeFileSync(env.WS_ARCHIVE_PASSPHRASE_FILE, "\ufeffcorrect hörse\r\n", "utf16le");
  expect(box.run("ws-unarchive", ["task"], { env }).status).toBe(0);
  expect(box.sh("cat plan.md")).toBe("a plan");
});

describe.skipIf(hasNoTerminal)("at a terminal", () => {
  test.skipIf(lacks("age"))("a passphrase is not shown, and age opens snapshots with the protected key", async () => {
    const box = archived();
    const set = await converse(
      box,
      `${TOOL} key protect`,
      ["New passphrase", "sésamx\x7fe\r"],
      ["Once more", "sésame\r"],
    );
    expect(set).toMatchObject({ status: 0, shown: expect.not.stringContaining("sésam") });
    const command = `age -d -i "${box.identity}" -o plain "${box.snapshots()[0]}"`;
    expect((await converse(box, command, ["passphrase", "sésame\n"])).status).toBe(0);
    expect(readFileSync(join(box.root, "plain")).readUInt32LE()).toBe(0xfd2fb528);
  });

  test.skipIf(lacks("age"))("a key that age protected is unlocked once, and then archives unasked", async () => {
    const box = archived();
    const command = `age -p -o locked "${box.identity}" && mv locked "${box.identity}"`;
    expect((await converse(box, command, ["Enter", "sesame\n"], ["Confirm", "sesame\n"])).status).toBe(0);
    box.sh('git -C "$REPO" worktree add -q -b second "$WS"');
    expect(box.run("ws-archive", [box.ws]).status).toBe(5);
    expect((await converse(box, `${TOOL} key show`, ["Passphrase for", "sesame\r"])).status).toBe(0);
    expect(box.run("ws-archive", [box.ws]).status).toBe(0);
  });

  test("Ctrl-C, or two different answers, leave the key as it was and echo on", async () => {
    const box = archived();
    const before = readFileSync(box.identity);
    const stopped = await converse(box, `${TOOL} key protect; echo "status $?"; stty -a`, ["New passphrase", "ab\x03"]);
    expect(stopped.shown).toMatch(/status 130.* echo /s);
    const differing = await converse(box, `${TOOL} key protect`, ["New passphrase", "a\r"], ["Once more", "b\r"]);
    expect([differing.status, readFileSync(box.identity)]).toEqual([2, before]);
  });

  test("rotate asks first", async () => {
    const box = archived();
    const count = () => secretsIn(readFileSync(box.identity, "utf8")).length;
    for (const answer of ["\n", "\x04", "\x03"]) {
      expect([(await converse(box, `exec ${TOOL} key rotate`, ["[y/N]", answer])).status, count()]).toEqual([130, 1]);
    }
    expect([(await converse(box, `${TOOL} key rotate`, ["[y/N]", "y\n"])).status, count()]).toEqual([0, 2]);
  });
});

test("typing gives the text that is left after corrections, however it arrives", () => {
  const character = fc.constantFrom(..."ab é😀[O~");
  const detour = fc.oneof(
    fc.constantFrom("", "\x1b[D", "\x1b[200~", "\x1bOA"),
    character.map((slip) => `${slip}\x7f`),
  );
  const property = fc.property(fc.array(fc.tuple(detour, character)), (strokes) => {
    const keys = ["wrong\x15", ...strokes.flat()];
    const text = strokes.map(([, kept]) => kept).join("");
    expect(typeKeys("", `${keys.join("")}\rmore`)).toEqual({ text, end: "entered" });
    expect(keys.reduce((before, key) => typeKeys(before, key).text, "")).toBe(text);
  });
  fc.assert(property, { seed: 1 });
});
