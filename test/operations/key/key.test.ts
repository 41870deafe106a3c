import fs, {
  existsSync,
  lstatSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { readLog } from "../../../src/call/log.js";
import { generateKey, openHeader } from "../../../src/keys/age.js";
import { keyForWriting } from "../../../src/keys/index.js";
import { withSharedStore } from "../../../src/store/locks.js";
import { encryptTo, keyStore, secretsIn } from "../../support/key-store.js";

// The real cost is paid in test/keys and test/cli.
vi.mock("node:crypto", async (original) => {
  const crypto = await original();
  return {
    ...crypto,
    scrypt: (word, salt, size, cost, done) => crypto.scrypt(word, salt, size, { ...cost, N: 16 }, done),
  };
});
afterEach(() => vi.restoreAllMocks());

const spare = await generateKey();
const { recipient } = spare;
const codes = ({ notices }) => notices.map(({ code }) => code);
const text = (path) => readFileSync(path, "utf8");
const replace = (path, bytes) => {
  rmSync(path);
  writeFileSync(path, bytes);
};

async function newHeaderOpensWith(identity, secret) {
  const { keyring } = await keyForWriting({ identity }, { storeHasSnapshots: () => true });
  return (await openHeader((await keyring.seal()).header, [{ secret }])) !== undefined;
}

describe("add and remove", () => {
  test("reach snapshots, layers and what is archived later", async () => {
    const { archiver, identity, key, files, openedBy, litter } = await keyStore();
    writeFileSync(`${identity}.recipients`, "# the team\r\n");
    const added = await archiver().addRecipient({ recipient: ` ${recipient.toUpperCase()}\n` });
    expect(added).toMatchObject({ status: "done", snapshots: 2, layers: 1, recipients: [recipient], notices: [] });
    expect([await openedBy(spare.secret), await openedBy(key.secret)]).toEqual([3, 3]);
    expect(await newHeaderOpensWith(identity, spare.secret)).toBe(true);

    const fileKeyWith = (secret) => openHeader(readFileSync(files[0]), [{ secret }]);
    const known = await fileKeyWith(spare.secret);
    expect(codes(await archiver().removeRecipient({ recipient }))).toEqual(["key-not-backed-up"]);
    expect([await openedBy(spare.secret), await openedBy(key.secret)]).toEqual([0, 3]);
    expect(await fileKeyWith(key.secret)).not.toEqual(known);
    expect(await newHeaderOpensWith(identity, spare.secret)).toBe(false);
    expect(text(`${identity}.recipients`)).toBe("# the team\n");
    expect([statSync(files[0]).mode & 0o777, litter()]).toEqual([0o400, []]);
  });

  test("adding keeps the access of a key that is not listed, and removing can take it", async () => {
    const colleague = await generateKey();
    const { archiver, openedBy } = await keyStore([colleague.recipient]);
    await archiver().addRecipient({ recipient });
    expect(await openedBy(colleague.secret)).toBe(3);
    expect(codes(await archiver().removeRecipient({ recipient: colleague.recipient }))).toEqual([
      "recipient-not-listed",
    ]);
    expect([await openedBy(colleague.secret), await openedBy(spare.secret)]).toEqual([0, 3]);
  });

  test("take only the public key of another key", async () => {
    const { archiver, identity, key } = await keyStore();
    for (const given of [key.recipient, spare.secret, recipient.slice(0, -1), "ssh-ed25519 AAAA", "", undefined]) {
      await expect(archiver().addRecipient({ recipient: given })).rejects.toMatchObject({ code: "USAGE" });
      await expect(archiver().removeRecipient({ recipient: given })).rejects.toMatchObject({ code: "USAGE" });
    }
    expect(existsSync(`${identity}.recipients`)).toBe(false);
  });
});

describe("rotate", () => {
  test("shuts the old key out, keeps it for copies, and asks for a new backup", async () => {
    const { archiver, identity, key, root, openedBy } = await keyStore();
    await archiver().exportKey({ to: join(root, "backup") });
    const result = await archiver().rotateKey();
    expect(result).toMatchObject({ status: "done", olderKeys: [key.recipient], exported: false });
    const [current, retired] = secretsIn(text(identity));
    expect([retired, await openedBy(current), await openedBy(retired)]).toEqual([key.secret, 3, 0]);
    expect([codes(result), codes(await archiver().showKey())]).toEqual([["key-rotated"], ["key-not-backed-up"]]);
    expect(statSync(identity).mode & 0o777).toBe(0o600);
  });

  test("keeps the recipients, but not the retired key among them", async () => {
    const { archiver, identity, key, openedBy } = await keyStore();
    writeFileSync(`${identity}.recipients`, `${key.recipient}\n${recipient}\n`);
    await archiver().rotateKey();
    expect([await openedBy(key.secret), await openedBy(spare.secret)]).toEqual([0, 3]);
  });

  test("reports a damaged and a foreign file, leaves them as they are, and does the rest", async () => {
    const { archiver, identity, files, openedBy, litter } = await keyStore();
    const damaged = readFileSync(files[0]);
    damaged[30_000] ^= 1;
    const foreign = Buffer.from(await encryptTo([recipient], "theirs"));
    replace(files[0], damaged);
    replace(files[1], foreign);
    const result = await archiver().rotateKey();
    const unchanged = [
      { file: files[0], workspaceId: "a", code: "DAMAGED" },
      { file: files[1], workspaceId: "b", code: "KEY_MISMATCH" },
    ];
    expect(result).toMatchObject({ status: "incomplete", snapshots: 0, layers: 1, unchanged });
    expect([damaged.equals(readFileSync(files[0])), foreign.equals(readFileSync(files[1]))]).toEqual([true, true]);
    expect([await openedBy(secretsIn(text(identity))[0]), litter()]).toEqual([1, []]);
  });

  test.each([
    ["is full", "NO_SPACE", () => Object.assign(new Error("no space"), { code: "ENOSPC" })],
    ["writes wrong bytes", "IO", (bytes) => void bytes.fill(0, 500, 510)],
  ])("keeps the old files when the disk %s, and says that it is unfinished", async (_, code, fault) => {
    const { archiver, key, openedBy, litter } = await keyStore();
    const write = fs.write;
    vi.spyOn(fs, "write").mockImplementation((fd, bytes, ...rest) => {
      const error = bytes.length > 1000 && fault(bytes);
      return error ? rest.at(-1)(error) : write(fd, bytes, ...rest);
    });
    const result = await archiver().rotateKey();
    expect(result).toMatchObject({ status: "incomplete", snapshots: 1, unchanged: [{ code }, { code }] });
    expect([await openedBy(key.secret), litter()]).toEqual([2, []]);
    expect(codes(await archiver().showKey())).toContain("key-change-unfinished");
    vi.restoreAllMocks();
    expect(codes(await archiver().rotateKey())).toEqual(["key-rotated"]);
  });

  test("stops on request, with every file readable", async () => {
    const { archiver, identity, openedBy, litter } = await keyStore();
    const stop = new AbortController();
    const run = archiver().rotateKey({ signal: stop.signal, onProgress: ({ bytes }) => bytes > 1e6 && stop.abort() });
    await expect(run).rejects.toMatchObject({ code: "ABORTED" });
    expect([await openedBy(...secretsIn(text(identity))), litter()]).toEqual([3, []]);
  });

  test("changes nothing while another operation uses the store", async () => {
    const { archiver, store, identity, key } = await keyStore();
    await withSharedStore({ store }, async () => {
      await expect(archiver().rotateKey({ signal: AbortSignal.timeout(1000) })).rejects.toMatchObject({
        code: "ABORTED",
      });
    });
    expect(secretsIn(text(identity))).toEqual([key.secret]);
  });

  test("loses no key when two stores that share it rotate at once", async () => {
    const { archiver, identity, root, openedBy } = await keyStore();
    await Promise.all(
      [1, 2].flatMap(() => [archiver().rotateKey(), archiver({ store: join(root, "second") }).rotateKey()]),
    );
    expect(secretsIn(text(identity))).toHaveLength(5);
    expect(await openedBy(...secretsIn(text(identity)))).toBe(3);
  });

  test("keeps a linked key file a link", async () => {
    const { archiver, identity, root } = await keyStore();
    renameSync(identity, join(root, "real"));
    symlinkSync("../real", identity);
    await archiver().rotateKey();
    expect([lstatSync(identity).isSymbolicLink(), secretsIn(text(join(root, "real"))).length]).toEqual([true, 2]);
  });
});

describe("export and import", () => {
  test("bring a lost key back, and end the reminder", async () => {
    const { archiver, identity, root, key } = await keyStore();
    const to = join(root, "backup");
    expect(codes(await archiver().showKey())).toEqual(["key-not-backed-up"]);
    expect(await archiver().exportKey({ to })).toMatchObject({ file: to, exported: true, notices: [] });
    expect(statSync(to).mode & 0o777).toBe(0o600);
    rmSync(join(identity, ".."), { recursive: true });
    for (const call of ["showKey", "rotateKey"])
      await expect(archiver()[call]()).rejects.toMatchObject({ code: "KEY_MISSING" });
    await expect(archiver().addRecipient({ recipient })).rejects.toMatchObject({ code: "KEY_MISSING" });
    const result = await archiver().importKey({ from: to });
    expect(result).toMatchObject({ publicKey: key.recipient, imported: [key.recipient], notices: [] });
  });

  test("export overwrites nothing, stays out of the store, and counts only if it was written", async () => {
    const { archiver, identity, store, root } = await keyStore();
    const cases = [
      [identity, "PATH_TAKEN"],
      [join(store, "key"), "NOT_ALLOWED"],
      [join(root, "no/key"), "NO_SUCH_PATH"],
      [() => Promise.reject(Object.assign(new Error("full"), { code: "ENOSPC" })), "NO_SPACE"],
    ];
    for (const [to, code] of cases) await expect(archiver().exportKey({ to })).rejects.toMatchObject({ code });
    expect((await archiver().showKey()).exported).toBe(false);
  });

  test("import adds to the keys present, once", async () => {
    const { archiver, identity, key } = await keyStore();
    const from = Buffer.from(`\ufeff${spare.secret}\r\n`, "utf16le");
    const result = await archiver().importKey({ from });
    expect(result).toMatchObject({ publicKey: key.recipient, imported: [recipient], exported: false });
    expect((await archiver().importKey({ from })).imported).toEqual([]);
    expect((await archiver().importKey({ from: identity })).exported).toBe(false);
    await expect(archiver().importKey({ from: Buffer.from(recipient) })).rejects.toMatchObject({ code: "KEY_INVALID" });
    expect(secretsIn(text(identity))).toEqual([key.secret, spare.secret]);
  });
});

describe("protect", () => {
  test("holds through rotate, import and export, and can be changed and taken off", async () => {
    const { archiver, identity, root, key, openedBy } = await keyStore();
    const knowing = (word) => archiver({ passphrase: async () => word });
    await archiver().protectKey({ newPassphrase: "one" });
    expect(await newHeaderOpensWith(identity, key.secret)).toBe(true);
    expect(await archiver().showKey()).toMatchObject({ protected: true, publicKey: key.recipient });
    await expect(archiver().rotateKey()).rejects.toMatchObject({ code: "KEY_LOCKED" });
    await expect(knowing("wrong").protectKey({ newPassphrase: null })).rejects.toMatchObject({ code: "KEY_LOCKED" });

    const passphrase = vi.fn(async () => "one");
    await archiver({ passphrase }).rotateKey();
    expect(passphrase.mock.calls).toEqual([[identity]]);
    await knowing("one").importKey({ from: Buffer.from(spare.secret) });
    await knowing("one").protectKey({ newPassphrase: async () => "two" });
    const to = join(root, "backup");
    expect((await archiver().exportKey({ to })).notices).toEqual([]);
    rmSync(identity);
    expect((await knowing("two").importKey({ from: to })).protected).toBe(true);
    expect(secretsIn(text(identity) + text(to) + text(`${identity}.public.json`))).toBeNull();

    await knowing("two").protectKey({ newPassphrase: null });
    const [current, ...older] = secretsIn(text(identity));
    expect([await openedBy(current), older]).toEqual([3, [key.secret, spare.secret]]);
  });

  test.each(["", "  ", "two\nlines", undefined])("refuses the passphrase %j", async (newPassphrase) => {
    const { archiver, identity, key } = await keyStore();
    await expect(archiver().protectKey({ newPassphrase })).rejects.toMatchObject({ code: "USAGE" });
    expect(text(identity)).toBe(`${key.secret}\n`);
  });
});

test("an agent may use no key command, and every attempt is logged", async () => {
  const { archiver, store, root, identity, key } = await keyStore();
  const calls = {
    "key-show": ["showKey", {}],
    "key-export": ["exportKey", { to: join(root, "backup") }],
    "key-import": ["importKey", { from: Buffer.from(spare.secret) }],
    "key-add": ["addRecipient", { recipient }],
    "key-remove": ["removeRecipient", { recipient }],
    "key-rotate": ["rotateKey", {}],
    "key-protect": ["protectKey", { newPassphrase: "word" }],
  };
  for (const [method, options] of Object.values(calls)) {
    await expect(archiver()[method]({ ...options, origin: "agent" })).rejects.toMatchObject({ code: "NOT_ALLOWED" });
  }
  expect([text(identity), existsSync(join(root, "backup"))]).toEqual([`${key.secret}\n`, false]);
  for (const [method, options] of Object.values(calls)) {
    expect(JSON.stringify(await archiver()[method](options))).not.toContain("AGE-SECRET");
  }
  const lines = (origin, outcome) => Object.keys(calls).map((action) => ({ action, origin, outcome }));
  expect(await readLog(store)).toMatchObject([...lines("agent", "refused"), ...lines("user", "done")]);
});
