import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inspect } from "node:util";
import { armor, Decrypter, Encrypter, generateHybridIdentity } from "age-encryption";
import { describe, expect, test, vi } from "vitest";
import { generateKey, openHeader } from "../../src/keys/age.js";
import { keyForReading, keyForWriting, sealTo } from "../../src/keys/index.js";
import { protect } from "../../src/keys/protection.js";
import { scratch } from "../support/sandbox.js";
import { SAVED_AS } from "../support/saved.js";

const EMPTY = { storeHasSnapshots: () => false };
const USED = { storeHasSnapshots: () => true };
const ours = await generateKey();
const other = await generateKey();

function keyFile(content) {
  const identity = join(scratch(), "identity.txt");
  writeFileSync(identity, content);
  return identity;
}

/** Protected by the package, with little work, so that tests are quick. */
function weaklyProtected(text, passphrase) {
  const encrypter = new Encrypter();
  encrypter.setPassphrase(passphrase);
  encrypter.setScryptWorkFactor(4);
  return encrypter.encrypt(text);
}

describe("a first run", () => {
  test("makes one private key, however many start at once, and says so once", async () => {
    const identity = join(scratch(), "new/folder/identity.txt");
    const runs = await Promise.all(Array.from({ length: 12 }, () => keyForWriting({ identity }, EMPTY)));
    const notice = { code: "key-created", message: expect.stringContaining("key export"), paths: [identity] };
    expect(runs.flatMap(({ notices }) => notices)).toEqual([notice]);
    expect(readdirSync(dirname(identity))).toEqual(["identity.txt"]);
    expect([statSync(identity).mode & 0o777, statSync(dirname(identity)).mode & 0o777]).toEqual([0o600, 0o700]);
    const reader = await keyForReading({ identity });
    for (const { keyring } of runs) {
      const { header, fileKey } = await keyring.seal();
      expect(await reader.open(header)).toEqual(fileKey);
    }
  });

  test.each([false, true])("refuses beside snapshots, and writes nothing (dry run: %s)", async (dryRun) => {
    const root = scratch();
    const run = keyForWriting({ identity: join(root, "keys/identity.txt") }, { ...USED, dryRun });
    await expect(run).rejects.toMatchObject({ code: "KEY_MISSING" });
    expect(readdirSync(root)).toEqual([]);
  });

  test("uses the key of a run that finished while it looked at the store", async () => {
    const identity = join(scratch(), "identity.txt");
    const storeHasSnapshots = () => {
      writeFileSync(identity, ours.secret);
      return true;
    };
    expect((await keyForWriting({ identity }, { storeHasSnapshots })).notices).toEqual([]);
  });

  test("makes no key in a dry run or for reading", async () => {
    const identity = join(scratch(), "keys/identity.txt");
    const { keyring } = await keyForWriting({ identity }, { ...EMPTY, dryRun: true });
    await expect(keyring.seal()).rejects.toMatchObject({ code: "KEY_MISSING" });
    await expect(keyForReading({ identity })).rejects.toMatchObject({ code: "KEY_MISSING" });
    expect(existsSync(dirname(identity))).toBe(false);
  });

  test.each([false, true])("says so when a file stands where its folder should (dry run: %s)", async (dryRun) => {
    const run = keyForWriting({ identity: join(keyFile(""), "keys/identity.txt") }, { ...EMPTY, dryRun });
    await expect(run).rejects.toMatchObject({ code: "IO", message: expect.stringContaining("not a folder") });
  });

  test.each([
    ["holds no key", (path) => writeFileSync(path, "")],
    ["is a folder", (path) => mkdirSync(path)],
    ["is a link to a file that is not there", (path) => symlinkSync("unplugged/key", path)],
    ["is not a regular file", (path) => execFileSync("mkfifo", [path])],
    ["is larger than 1 MiB", (path) => writeFileSync(path, Buffer.alloc(2 << 20))],
  ])("does not replace a key file that %s", async (problem, make) => {
    const identity = join(scratch(), "identity.txt");
    make(identity);
    const error = { code: "KEY_INVALID", message: expect.stringContaining(problem) };
    await expect(keyForWriting({ identity }, EMPTY)).rejects.toMatchObject(error);
  });
});

describe("a keyring", () => {
  test.each(Object.keys(SAVED_AS))("reads its files when saved as: %s", async (way) => {
    const identity = keyFile(SAVED_AS[way](`# clé\nPublic key: ${ours.recipient}\n${ours.secret} # laptop\n`));
    writeFileSync(`${identity}.recipients`, SAVED_AS[way](`# team\n${other.recipient}\n`));
    const { header, fileKey } = await (await keyForWriting({ identity }, USED)).keyring.seal();
    expect(await openHeader(header, [ours])).toEqual(fileKey);
    expect(await openHeader(header, [other])).toEqual(fileKey);
  });

  test("seals to the first key, and opens with any", async () => {
    const keyring = await keyForReading({ identity: keyFile(`${ours.secret}\n${other.secret}\n`) });
    expect(await openHeader((await keyring.seal()).header, [other])).toBeUndefined();
    const old = await sealTo([other.recipient]);
    expect(await keyring.open(old.header)).toEqual(old.fileKey);
  });

  test("takes a post-quantum key", async () => {
    const keyring = await keyForReading({ identity: keyFile(await generateHybridIdentity()) });
    const { header, fileKey } = await keyring.seal();
    expect(await keyring.open(header)).toEqual(fileKey);
  });

  test("follows the key on disk", async () => {
    const identity = keyFile(ours.secret);
    const keyring = await keyForReading({ identity });
    const before = await keyring.seal();
    writeFileSync(identity, other.secret);
    expect(await openHeader((await keyring.seal()).header, [other])).toBeDefined();
    await expect(keyring.open(before.header)).rejects.toMatchObject({ code: "KEY_MISMATCH" });
  });

  test("opens no header with a flipped bit", async () => {
    const keyring = await keyForReading({ identity: keyFile(ours.secret) });
    const { header } = await keyring.seal();
    const macAt = Buffer.from(header).indexOf("--- ");
    for (let at = 0; at < header.length; at++) {
      const flipped = header.map((byte, index) => (index === at ? byte ^ (1 << (at % 8)) : byte));
      const code = at >= macAt ? "DAMAGED" : expect.stringMatching(/^(DAMAGED|KEY_MISMATCH)$/);
      await expect(keyring.open(flipped)).rejects.toMatchObject({ code });
    }
  });

  test("names the line of a secret in the wrong place, and never the secret", async () => {
    const identity = keyFile(ours.secret);
    writeFileSync(`${identity}.recipients`, `\n${other.secret}\n`);
    const errors = await Promise.all([
      keyForWriting({ identity }, USED).catch((error) => error),
      keyForReading({ identity: keyFile(`\n${other.secret.slice(0, -1)}`) }).catch((error) => error),
      sealTo([other.secret]).catch((error) => error),
    ]);
    expect(errors.map(({ code }) => code)).toEqual(["KEY_INVALID", "KEY_INVALID", "USAGE"]);
    for (const error of errors.slice(0, 2)) expect(error.message).toContain("line 2 of");
    expect(inspect(errors, { depth: 9 }).toUpperCase()).not.toContain(other.secret.slice(20, 40));
  });

  test("never seals to nobody", async () => {
    await expect(sealTo([])).rejects.toMatchObject({ code: "USAGE" });
  });
});

describe("a protected key", () => {
  test("is unlocked once, and archives without the passphrase from then on", async () => {
    const identity = keyFile(await weaklyProtected(ours.secret, "pw"));
    await expect(keyForWriting({ identity }, EMPTY)).rejects.toMatchObject({ code: "KEY_LOCKED" });
    const passphrase = vi.fn(async () => "pw");
    await keyForWriting({ identity, passphrase }, { ...USED, dryRun: true });
    expect(readdirSync(dirname(identity))).toEqual(["identity.txt"]);
    await keyForWriting({ identity, passphrase }, USED);
    const { keyring } = await keyForWriting({ identity, passphrase }, USED);
    const { header, fileKey } = await keyring.seal();
    expect(await keyring.open(header)).toEqual(fileKey);
    expect(await openHeader(header, [ours])).toEqual(fileKey);
    expect(keyring.locked).toBe(true);
    expect(passphrase).toHaveBeenCalledTimes(2);
  });

  test.each([
    ["the file", async (identity) => writeFileSync(identity, await weaklyProtected(other.secret, "pw"))],
    [
      "the recorded public key",
      (identity) => {
        const facts = `${identity}.public.json`;
        writeFileSync(facts, readFileSync(facts, "utf8").replace(ours.recipient, other.recipient));
      },
    ],
  ])("is not sealed to after %s was swapped", async (_, swap) => {
    const identity = keyFile(await weaklyProtected(ours.secret, "pw"));
    await keyForWriting({ identity, passphrase: async () => "pw" }, USED);
    const { keyring } = await keyForWriting({ identity }, USED);
    await swap(identity);
    await expect(keyring.seal()).rejects.toMatchObject({ code: "KEY_LOCKED" });
  });

  test.each(["pw", "wrong"])("is asked for once by many readers (answer: %s)", async (answer) => {
    const passphrase = vi.fn(async () => answer);
    const keyring = await keyForReading({ identity: keyFile(await weaklyProtected(ours.secret, "pw")), passphrase });
    expect(passphrase).not.toHaveBeenCalled();
    const { header, fileKey } = await sealTo([ours.recipient]);
    const results = await Promise.all([1, 2, 3].map(() => keyring.open(header).catch(({ code }) => code)));
    expect(results).toEqual(Array(3).fill(answer === "pw" ? fileKey : "KEY_LOCKED"));
    expect([passphrase.mock.calls.length, keyring.locked]).toEqual([1, answer !== "pw"]);
  });

  test.each(Object.keys(SAVED_AS))("in armor is read when saved as: %s", async (way) => {
    const identity = keyFile(SAVED_AS[way](armor.encode(await weaklyProtected(ours.secret, "pw"))));
    const { header, fileKey } = await sealTo([ours.recipient]);
    expect(await (await keyForReading({ identity, passphrase: async () => "pw" })).open(header)).toEqual(fileKey);
  });

  test("that is damaged is not blamed on the passphrase", async () => {
    const identity = keyFile((await weaklyProtected(ours.secret, "pw")).subarray(0, -3));
    const run = keyForWriting({ identity, passphrase: async () => "pw" }, EMPTY);
    await expect(run).rejects.toMatchObject({ code: "KEY_INVALID", message: expect.stringContaining("damaged") });
  });

  test("is made while the event loop turns, and the package opens it", async () => {
    let turns = 0;
    const timer = setInterval(() => turns++, 1);
    const bytes = await protect("text", "pässword");
    clearInterval(timer);
    expect(turns).toBeGreaterThan(10);
    const decrypter = new Decrypter();
    decrypter.addPassphrase("pässword");
    expect(await decrypter.decrypt(armor.decode(bytes.toString()), "text")).toBe("text");
  });
});
