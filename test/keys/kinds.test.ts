// Post-quantum keys, the keys of age's plugins, and the marks that show whom a header is for.
import { spawnSync } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { countKeys, extendHeader, generateKey, makeHeader } from "../../src/keys/age.js";
import { keyForReading, keyForWriting } from "../../src/keys/index.js";
import { keyStore, secretsIn } from "../support/key-store.js";
import { failureOf, noticeOf } from "../support/library.js";
import { lacks } from "../support/programs.js";

const PLUGIN = "AGE-PLUGIN-YUBIKEY-1QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ";

test("a post-quantum key is rotated to another, and a classic key beside it is warned of", async () => {
  const own = await generateKey(true);
  const { identity, archiver, openedBy, key: classic } = await keyStore([own.recipient], 10);
  writeFileSync(identity, `${own.secret}\n`);
  const rotated = await archiver().rotateKey();
  expect(rotated.publicKey).toMatch(/^age1pq1/);
  expect(noticeOf(rotated, "not-post-quantum")).toBeUndefined();
  const [current] = readFileSync(identity, "utf8").match(/AGE-SECRET-KEY-\S+/);
  expect([await openedBy(current), await openedBy(own.secret, classic.secret)]).toEqual([3, 0]);

  const added = await archiver().addRecipient({ recipient: classic.recipient });
  expect(noticeOf(added, "not-post-quantum").message).toContain(classic.recipient);
  const { notices } = await keyForWriting({ identity }, { storeHasSnapshots: () => true });
  expect(notices).toMatchObject([{ code: "not-post-quantum" }]);
  const removed = await archiver().removeRecipient({ recipient: classic.recipient });
  expect(noticeOf(removed, "not-post-quantum")).toBeUndefined();
});

test("a plugin's line is passed over with a note, and stays in the key file and its backup", async () => {
  const { identity, archiver, openedBy, key, root } = await keyStore([], 10);
  writeFileSync(identity, `# Recipient: age1yubikey1qqqq\n${PLUGIN}\n${key.secret}\n`);
  const shown = await archiver().showKey();
  expect(shown.publicKey).toBe(key.recipient);
  expect(noticeOf(shown, "plugin-key").message).toMatch(/^Passed over line 2 of [^Q]+$/);
  await archiver().rotateKey();
  expect((await archiver().exportKey({ to: join(root, "backup") })).exported).toBe(true);
  for (const file of [identity, join(root, "backup")]) expect(readFileSync(file, "utf8")).toContain(`\n${PLUGIN}\n`);
  expect(await openedBy(secretsIn(readFileSync(identity, "utf8"))[0])).toBe(3);

  writeFileSync(identity, PLUGIN);
  expect((await failureOf(archiver().showKey())).message).toContain("only keys of an age plugin");
});

test("a header shows which recipients it is for, and a swapped one is noticed", async () => {
  const { identity, key } = await keyStore([], 10);
  const [second, third] = [await generateKey(), await generateKey()];
  const keyring = await keyForReading({ identity });
  const alone = await keyring.seal();
  const both = await makeHeader([key.recipient, second.recipient]);
  const extended = await extendHeader(alone, third.recipient);
  const seals = [alone, both, extended, await makeHeader([second.recipient, third.recipient])];
  const verdicts = () => Promise.all(seals.map(({ header }) => keyring.opensForAll(header)));
  expect(seals.map(({ header }) => countKeys(header))).toEqual([1, 2, 2, 2]);
  expect(await verdicts()).toEqual([true, true, true, false]);
  writeFileSync(`${identity}.recipients`, `${second.recipient}\n`);
  expect(await verdicts()).toEqual([false, true, false, false]);
  writeFileSync(`${identity}.recipients`, `${third.recipient}\n`);
  expect(await verdicts()).toEqual([false, false, true, false]);
  appendFileSync(`${identity}.recipients`, `${second.recipient}\n`);
  expect(await verdicts()).toEqual([false, false, false, false]);
});

test.skipIf(lacks("age"))("age itself opens a file whose header has marks", async () => {
  const { identity, archiver, files } = await keyStore([], 10);
  await archiver().addRecipient({ recipient: (await generateKey()).recipient });
  for (const change of ["added", "rotated"]) {
    if (change === "rotated") await archiver().rotateKey();
    expect(readFileSync(files[1], "latin1")).toContain("-> ws-archive-reader ");
    expect(spawnSync("age", ["-d", "-i", identity, files[1]])).toMatchObject({ status: 0, stdout: { length: 10 } });
  }
});
