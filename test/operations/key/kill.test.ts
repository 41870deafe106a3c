// Each command is killed before its calls that change a file, in turn: every seventh, or with KILL_STEP=1 all.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { generateKey, openHeader } from "../../../src/keys/age.js";
import { readKeyFile, readKeys } from "../../../src/keys/file.js";
import { keyForWriting } from "../../../src/keys/index.js";
import { keyStore } from "../../support/key-store.js";
import { PROJECT } from "../../support/sandbox.js";

// As cheap as key-kill.cjs makes it.
vi.mock("node:crypto", async (original) => {
  const crypto = await original();
  return {
    ...crypto,
    scrypt: (word, salt, size, cost, done) => crypto.scrypt(word, salt, size, { ...cost, N: 16 }, done),
  };
});

const STEP = Number(process.env.KILL_STEP ?? 7);
vi.setConfig({ testTimeout: 1_800_000 / STEP });

const spare = await generateKey();
const { recipient } = spare;
const passphrase = async () => "word";
const secretsOn = async ({ identity }) =>
  (await readKeys(readKeyFile(identity), passphrase)).pairs.map(({ secret }) => secret);

/** Whether the command was killed before it ended. */
function killedAt(point, { root, store, identity }, args) {
  writeFileSync(join(root, "word"), "word\n");
  writeFileSync(join(root, "spare"), spare.secret);
  const env = { ...process.env, KILL_AT: point, KILL_IN: root, WS_ARCHIVE_PASSPHRASE_FILE: join(root, "word") };
  const command = [
    "-r",
    join(PROJECT, "test/support/key-kill.cjs"),
    join(PROJECT, "bin/ws-archive.cjs"),
    "key",
    ...args,
  ];
  const run = spawnSync(process.execPath, [...command, "--store", store, "--identity", identity], {
    cwd: root,
    env,
    encoding: "utf8",
  });
  if (run.signal !== "SIGKILL") expect(run.status, run.stderr).toBe(0);
  return run.signal === "SIGKILL";
}

const rotate = { args: ["rotate", "--yes"], again: (archiver) => archiver.rotateKey(), opened: { old: 0, spare: 0 } };
const COMMANDS = {
  add: {
    args: ["add", recipient],
    again: (archiver) => archiver.addRecipient({ recipient }),
    opened: { old: 3, spare: 3 },
  },
  remove: {
    before: (archiver) => archiver.addRecipient({ recipient }),
    args: ["remove", recipient],
    again: (archiver) => archiver.removeRecipient({ recipient }),
    opened: { old: 3, spare: 0 },
  },
  rotate,
  "rotate with a passphrase": { ...rotate, before: (archiver) => archiver.protectKey({ newPassphrase: "word" }) },
  protect: {
    args: ["protect"],
    again: (archiver) => archiver.protectKey({ newPassphrase: "word" }),
    opened: { old: 3, spare: 0 },
  },
  import: {
    args: ["import", "spare"],
    again: (archiver) => archiver.importKey({ from: Buffer.from(spare.secret) }),
    opened: { old: 3, spare: 0 },
  },
};

test.each(Object.keys(COMMANDS))("a kill at any point of %s loses nothing, and a second run finishes", async (name) => {
  const { before, args, again, opened } = COMMANDS[name];
  let point = Math.ceil(STEP / 2);
  for (; ; point += STEP) {
    const box = await keyStore([], 2000);
    const archiver = box.archiver({ passphrase });
    await before?.(archiver);
    if (!killedAt(point, box, args)) break;
    const secrets = await secretsOn(box);
    expect(await box.openedBy(...secrets), `point ${point}`).toBe(3);
    const access = async () => ({ old: await box.openedBy(box.key.secret), spare: await box.openedBy(spare.secret) });
    const isHalfDone = Object.values(await access()).some((count) => count === 1 || count === 2);
    const unfinished = expect.objectContaining({ code: "key-change-unfinished" });
    if (isHalfDone) expect((await archiver.showKey()).notices).toContainEqual(unfinished);

    const { keyring } = await keyForWriting({ identity: box.identity }, { storeHasSnapshots: () => true });
    expect(
      await openHeader(
        (await keyring.seal()).header,
        secrets.map((secret) => ({ secret })),
      ),
    ).toBeDefined();

    expect((await again(archiver)).notices).not.toContainEqual(unfinished);
    expect([await access(), await box.openedBy(...(await secretsOn(box))), box.litter()]).toEqual([opened, 3, []]);
    rmSync(box.root, { recursive: true });
  }
  expect(point).toBeGreaterThan(10);
});

test("a kill at any point of a first run leaves a whole key or none, and the next run clears up", async () => {
  let point = Math.ceil(STEP / 2);
  for (; ; point += STEP) {
    const box = await keyStore([], 2000);
    for (const folder of [box.store, dirname(box.identity)]) rmSync(folder, { recursive: true });
    if (!killedAt(point, box, ["export", "backup"])) break;
    const made = existsSync(box.identity) ? readFileSync(box.identity) : undefined;
    const { notices } = await keyForWriting({ identity: box.identity }, { storeHasSnapshots: () => false });
    expect([notices.length, (await secretsOn(box)).length, box.litter()]).toEqual([made ? 0 : 1, 1, []]);
    if (made) expect(readFileSync(box.identity)).toEqual(made);
  }
  expect(point).toBeGreaterThan(10);
});
