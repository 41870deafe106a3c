// age does not say who wrote a file, and disks decay. Whatever a snapshot holds, a restore stays inside its target.
import { existsSync, lstatSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { generateIdentity } from "age-encryption";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { archiverOf, failureOf, litter, plainBox } from "../support/library.js";
import { sandbox } from "../support/sandbox.js";
import { seeded } from "../support/seed.js";
import { noise, plant, upTo } from "../support/trees.js";
import { decrypt, encrypt, manifestFor, read, write } from "./reference.js";

async function archived(box) {
  const { file } = await archiverOf(box).archive({ path: box.ws, plain: true });
  return { ...watched(box), file, bytes: readFileSync(file) };
}

/** Sets a folder `outside` beside the store, which no restore may touch. */
function watched(box) {
  const archiver = archiverOf(box);
  const [outside, copy] = [join(box.root, "outside"), join(box.root, "copy.age")];
  plant(outside, { secret: { content: "secret", mode: 0o600 }, ".git": "gitdir: nowhere\n", gitdir: "x", config: "" });
  writeFileSync(copy, "");
  const around = () => ({
    outside: fingerprint(outside, { filesOnly: true }),
    pointer: readFileSync(join(outside, ".git"), "utf8"),
    names: readdirSync(box.root).concat(readdirSync(dirname(box.ws)), litter(box)),
  });
  const before = around();
  const expectUntouched = () => expect(around()).toEqual(before);
  function restore(bytes, options) {
    writeFileSync(copy, bytes);
    return archiver.unarchive({ workspace: copy, ...options });
  }
  const seal = (plain) => encrypt(plain, box.identity);
  return { ...box, outside, restore, seal, expectUntouched };
}

describe("a damaged file", () => {
  const flip = (bytes, at) => Buffer.from(bytes).fill(bytes[at] ^ (1 << (at % 8)), at, at + 1);

  test("is refused wherever it is cut, and wherever a bit is flipped", async () => {
    const { bytes, restore, expectUntouched } = await archived(plainBox({ file: "content" }));
    const headerEnd = bytes.indexOf("\n", bytes.indexOf("\n--- ") + 1);
    for (const at of upTo(bytes.length).filter(
      (at) => at % (at < headerEnd + 40 ? 3 : 29) === 0 || at > bytes.length - 3,
    )) {
      expect(await failureOf(restore(bytes.subarray(0, at))), `cut at ${at}`).toMatchObject({ code: "DAMAGED" });
      // A changed stanza cannot be told from one for another key.
      const { code } = await failureOf(restore(flip(bytes, at)));
      expect(at < headerEnd ? ["DAMAGED", "KEY_MISMATCH"] : ["DAMAGED"], `flip at ${at}`).toContain(code);
    }
    expect(await failureOf(restore(Buffer.concat([bytes, Buffer.of(0)])))).toMatchObject({ code: "DAMAGED" });
    expectUntouched();
  });

  test("leaves nothing behind when the damage is met halfway through a worktree", async () => {
    const box = sandbox();
    plant(box.ws, { a: noise(1_500_000, 1), b: noise(3_000_000, 2), "c/d": { mode: 0o400 } });
    box.sh("git add a; git commit -qm large");
    const original = fingerprint(box.ws);
    const { bytes, restore, expectUntouched } = await archived(box);
    box.sh("git -C $REPO branch -qD task");
    const seenByGit = () => box.sh("cd $REPO; git for-each-ref; git worktree list; find .git -type f | sort");
    const before = seenByGit();
    const chunk = 65_536 + 16;
    const payloadAt = bytes.indexOf("\n", bytes.indexOf("\n--- ") + 1) + 17;
    const swapped = Buffer.from(bytes);
    bytes.copy(swapped, payloadAt + 40 * chunk, payloadAt + 41 * chunk, payloadAt + 42 * chunk);
    const flipped = [0.1, 0.3, 0.6, 0.9].map((share) => flip(bytes, Math.floor(bytes.length * share)));
    for (const damaged of [...flipped, swapped, bytes.subarray(0, payloadAt + 50 * chunk)]) {
      expect(await failureOf(restore(damaged))).toMatchObject({ code: "DAMAGED", kind: "damaged" });
      expectUntouched();
      expect(seenByGit()).toBe(before);
    }
    await restore(bytes);
    expect(fingerprint(box.ws)).toEqual(original);
  });

  test("in the store is not passed over for an older snapshot", async () => {
    const box = plainBox({ file: "content" });
    await archiverOf(box).archive({ path: box.ws, plain: true, keep: true });
    const { file } = await archived(box);
    writeFileSync(file, "");
    expect(await failureOf(archiverOf(box).unarchive({ workspace: box.ws }))).toMatchObject({ code: "DAMAGED" });
    expect(existsSync(box.ws)).toBe(false);
  });

  test("that was encrypted after the damage gives its own files or an error", async () => {
    const box = plainBox({ file: "content", "folder/link": { symlink: "x" }, other: noise(300) });
    const original = fingerprint(box.ws);
    const { bytes, restore, seal, expectUntouched } = await archived(box);
    const plain = await decrypt(bytes, box.identity);
    const place = fc.oneof(fc.nat(plain.length - 1), fc.integer({ min: plain.length - 130, max: plain.length - 1 }));
    const property = fc.asyncProperty(place, async (at) => {
      const outcome = await restore(await seal(flip(plain, at)), { to: box.ws }).catch((error) => error);
      if (outcome.status) expect(fingerprint(box.ws)).toEqual(original);
      else expect(outcome.kind).toBe("damaged");
      if (outcome.status) rmSync(box.ws, { recursive: true });
    });
    await fc.assert(property, seeded(50));
    expectUntouched();
  });
});

const top = { path: "files", type: "folder" };
const file = (path, more) => ({ path, type: "file", content: "planted", ...more });
const folder = (path, more) => ({ path, type: "folder", ...more });
const out = (path, target = "../../outside") => ({ path, type: "symlink", target });
const base64 = (text) => Buffer.from(text, "latin1").toString("base64");

const ENTRIES = {
  "a path that goes up": [file("files/../../outside/planted")],
  "folders that go up": [folder("files/.."), folder("files/../.."), file("files/../../planted")],
  "a path that goes up, in base64": [file(undefined, { path64: base64("files/../planted") })],
  "a harmless path with another in base64": [file("files/a", { path64: base64("files/../planted") })],
  "dots and a slash spelled as surrogates": [file("files/\udc2e\udc2e\udc2fplanted")],
  "an absolute path": ({ outside }) => [file(`${outside}/planted`)],
  "a path in no area": [file("planted")],
  "a root that the manifest lacks": [folder("roots/1"), file("roots/1/planted")],
  "a name that only starts like an area": [file("files-planted")],
  "an empty part": [file("files//planted")],
  "a dot part": [file("files/./planted")],
  "a NUL": [file("files/a\0b")],
  "no parent": [file("files/missing/planted")],
  "a parent that comes later": [file("files/a/planted"), folder("files/a")],
  "a file for a parent": [file("files/a"), file("files/a/planted")],
  "a file through a link": [out("files/a"), file("files/a/planted")],
  "a folder through a link": [out("files/a"), folder("files/a/planted")],
  "a link, then a folder of that name": [out("files/a"), folder("files/a"), file("files/a/planted")],
  "a folder, then a link of that name": [folder("files/a", { mode: 0o777 }), out("files/a"), file("files/a/planted")],
  "a link, then a file of that name": [out("files/a", "../../outside/secret"), file("files/a")],
  "a link, then an empty file of that name": [out("files/a", "../../outside/secret"), file("files/a", { content: "" })],
  "a link, then a pipe of that name": [out("files/a", "../../outside/secret"), { path: "files/a", type: "fifo" }],
  "two files with one path": [file("files/a"), file("files/a")],
  "a link for the top folder": [out("files"), file("files/planted")],
  "a file in an excluded folder that is a link too": [
    folder("files/a", { dropped: true }),
    out("files/a"),
    file("files/a/planted"),
  ],
  "a hard link that goes up": [file("files/a", { link: "files/../../outside/secret" })],
  "an absolute hard link": ({ outside }) => [file("files/a", { link: `${outside}/secret` })],
  "a hard link through a link": [out("files/a"), file("files/b", { link: "files/a/secret" })],
  "a hard link through an excluded folder that is a link too": [
    folder("files/a", { dropped: true }),
    out("files/a"),
    file("files/b", { link: "files/a/secret" }),
  ],
  "a hard link from a file to a link": [out("files/a", "../../outside/secret"), file("files/b", { link: "files/a" })],
  "a hard link to nothing": [file("files/b", { link: "files/a" })],
  "a hard link to itself": [file("files/a", { link: "files/a" })],
  "a device": [{ path: "files/a", type: "device" }],
  "a mode with a type in it": [file("files/a", { mode: 0o20644 })],
  "a wrong hash": [file("files/a", { sha256: "0".repeat(64) })],
  "a wrong hash for an empty file": [file("files/a", { content: "", sha256: "0".repeat(64) })],
  "bytes past the end of the tar": [file("files/a", { offset: 1e9 })],
  "a size past the end of the tar": [file("files/a", { size: 2 ** 50, sparse: 0 })],
  "a negative size": [file("files/a", { size: -1 })],
  "a layer that the manifest lacks": [file("files/a", { layer: 0 })],
  "a path past the limit": [file(`files/${"n".repeat(5000)}`)],
  "a target past the limit": [out("files/a", "n".repeat(4096))],
  "an empty target": [out("files/a", "")],
};

const MANIFESTS = {
  "a relative root": { roots: ["outside/planted"] },
  "a root that goes up": ({ ws }) => ({ roots: [`${ws}/../../outside/planted`] }),
  "a root with a NUL": ({ ws }) => ({ roots: [`${ws}\0`] }),
  "a root whose dots are spelled as surrogates": ({ root }) => ({ roots: [`${root}/trees/\udc2e\udc2e/outside/a`] }),
  "no root": { roots: [] },
  "a root in another": ({ ws }) => ({ roots: [ws, `${ws}/inner`] }),
  "a root that has no entry": ({ ws }) => ({ roots: [ws, `${ws}-2`] }),
  "257 roots": ({ ws }) => ({ roots: upTo(257).map((index) => `${ws}${index}`) }),
  "a snapshot id that is a path": { snapshot: "../../../outside/planted" },
  "a layer id that is a path": { layers: ["../../outside/secret"] },
  "a workspace id that no folder can have": { workspace: "n".repeat(300) },
  "a layer's kind": { kind: "layer" },
  "a format of zero": { format: 0 },
  "more than 16 MiB": { message: " ".repeat(16 << 20) },
};

const count = (plain, value) => plain.writeUInt32LE(value, plain.length - 9);
const tableAt = (plain) => plain.length - 9 - 8 * plain.readUInt32LE(plain.length - 9);
const STRUCTURES = {
  "a manifest that is not JSON": { manifest: "{" },
  "a manifest nested without end": { manifest: "[".repeat(1 << 20) },
  "no entry for the top folder": { entries: [{ path: "files/a", type: "deleted" }] },
  "a line that is not JSON": { list: (text) => `${text}{\n` },
  "a line that is null": { list: (text) => `${text}null\n` },
  "a part that ends within a line": { list: (text) => text.trimEnd() },
  "a part of more than 16 MiB": { list: (text) => " ".repeat(16 << 20) + text },
  "a frame of more than 16 MiB": {
    entries: [top, file("files/a", { content: Buffer.alloc(16 << 20) })],
    frameBytes: 17 << 20,
  },
  "more frames than the limit": { change: (plain) => count(plain, 8_000_001) },
  "more frames than there is room for": { change: (plain) => count(plain, 8_000_000) },
  "a frame that inflates past its stated size": { change: (plain) => plain.writeUInt32LE(600, tableAt(plain) + 4) },
  "sizes that do not add up": { change: (plain) => plain[tableAt(plain)]++ },
  "a locator that points past the end": {
    change: (plain) => plain.fill(255, tableAt(plain) - 56, tableAt(plain) - 48),
  },
  "a list whose hash differs": { change: (plain) => plain[tableAt(plain) - 9]++ },
};

describe("a snapshot that was made to mislead", () => {
  async function attempt(parts) {
    const empty = plainBox();
    rmSync(empty.ws, { recursive: true });
    plant(empty.root, { "keys/key": { content: await generateIdentity(), mode: 0o600 }, store: { folder: true } });
    const box = watched(empty);
    const { change, ...stated } = parts(box);
    const plain = write({ manifest: manifestFor(box.ws), entries: [top, file("files/a")], ...stated });
    change?.(plain);
    return { ...box, outcome: box.restore(await box.seal(plain)) };
  }

  async function expectRefused(parts, code = "DAMAGED") {
    const { outcome, expectUntouched } = await attempt(parts);
    const error = await failureOf(outcome);
    expect(error.code, error.message).toBe(code);
    expect(error.message.length).toBeLessThan(1000);
    expectUntouched();
    return error;
  }

  const given = (value, box) => (typeof value === "function" ? value(box) : value);

  test("differs from one that restores only by what each case names", async () => {
    const { outcome, ws } = await attempt(() => ({}));
    await outcome;
    expect(readFileSync(join(ws, "a"), "utf8")).toBe("planted");
  });

  test.each(Object.keys(ENTRIES))("with %s", (name) =>
    expectRefused((box) => ({ entries: [top, ...given(ENTRIES[name], box)] })),
  );

  test.each(Object.keys(MANIFESTS))("whose manifest has %s", (name) =>
    expectRefused((box) => ({ manifest: { ...manifestFor(box.ws), ...given(MANIFESTS[name], box) } })),
  );

  test.each(Object.keys(STRUCTURES))("with %s", (name) => expectRefused(() => STRUCTURES[name]));

  test("in a newer format asks for an upgrade, whatever else its manifest holds", async () => {
    const error = await expectRefused(() => ({ manifest: { format: 3, roots: 7 } }), "NEWER_FORMAT");
    expect(error.hint).toContain("upgrade");
  });

  test("with a time that no disk holds gets the latest that this one does", async () => {
    const { outcome, ws } = await attempt(() => ({ entries: [top, file("files/a", { mtime: 1e300 })] }));
    await outcome;
    expect(lstatSync(join(ws, "a")).mtimeMs).toBeGreaterThan(2e12);
  });

  test("with a workspace id that is a path keeps its record in the store", async () => {
    const { outcome, ws, expectUntouched } = await attempt(({ ws }) => ({
      manifest: { ...manifestFor(ws), workspace: "../../outside" },
    }));
    await outcome;
    rmSync(ws, { recursive: true });
    expectUntouched();
  });
});

describe("a worktree's snapshot that was made to mislead", () => {
  const linkAt = (file, kind) => ({ file, kind, text: "nowhere", target: "files" });
  const replace = (entries, entry) =>
    entries.splice(
      entries.findIndex(({ path }) => path === entry.path),
      1,
      entry,
    );
  const CHANGES = {
    "a private directory outside the repository": ({ shared, outside }) => {
      shared.privateDir = `${outside}/planted`;
    },
    "a private directory that goes up": ({ shared }) => {
      shared.privateDir += "/../../../../outside/planted";
    },
    "a repository that is none": ({ shared, outside }) =>
      Object.assign(shared, { repository: outside, privateDir: `${outside}/worktrees/task` }),
    "a branch that goes up": ({ shared }) => {
      shared.branches[0].name = "../../../../outside/planted";
    },
    "a conflict record that goes up": ({ shared }) => shared.rerere.push("../../../outside/planted"),
    "a git link that goes up": ({ checkout }) => checkout.links.push(linkAt("files/../../outside/.git", "gitfile")),
    "git links behind a symbolic link": ({ checkout, entries, outside }) => {
      entries.push(out("files/a", outside));
      checkout.links.push(linkAt("files/a/.git", "gitfile"), linkAt("files/a/gitdir", "gitdir"));
    },
    "a .git that is a symbolic link": ({ entries, outside }) => replace(entries, out("files/.git", `${outside}/.git`)),
    ...Object.fromEntries(
      ["gitdir", "commondir", "HEAD"].map((name) => [
        `a private ${name} that is a symbolic link`,
        ({ entries, outside }) => replace(entries, out(`git/0/private/${name}`, `${outside}/secret`)),
      ]),
    ),
    "a lock that is a symbolic link": ({ entries, outside }) =>
      entries.push(out("git/0/private/locked", `${outside}/secret`)),
    "state files behind a symbolic link": ({ entries, outside }) => {
      writeFileSync(join(outside, "head-name"), "refs/heads/task\n");
      entries.push(
        out("git/0/private/rebase-merge", outside),
        out("git/0/private/BISECT_START", `${outside}/head-name`),
      );
    },
    "a pack that is none": ({ entries }) => replace(entries, file("git/0/pack.000000")),
  };

  // Another place and a branch that is in use make the restore rewrite all that it ever does.
  test.each(Object.keys(CHANGES))("with %s touches nothing outside", async (name) => {
    const box = sandbox();
    box.sh("echo new >new.txt; save");
    const { bytes, outside, restore, seal } = await archived(box);
    box.sh("cd $REPO; git checkout -q task");
    const { manifest, entries: listed } = read(await decrypt(bytes, box.identity));
    const entries = listed.map(({ offset, ...entry }) => entry);
    const [checkout] = manifest.repositories;
    CHANGES[name]({ checkout, shared: checkout.shared, entries, outside });
    const look = () => [fingerprint(outside, { filesOnly: true }), readFileSync(join(outside, ".git"), "utf8")];
    const before = look();
    const to = join(box.root, "trees/elsewhere");
    const outcome = await restore(await seal(write({ manifest, entries })), { to }).catch((error) => error);
    expect(look()).toEqual(before);
    expect(litter(box)).toEqual([]);
    box.sh("cd $REPO; git fsck --no-dangling");
    if (outcome.status === "restored") return;
    expect(["DAMAGED", "REPOSITORY_MISSING", "GIT_FAILED"], outcome.message).toContain(outcome.code);
    expect(readdirSync(dirname(to))).toEqual([]);
    expect(box.sh("cd $REPO; git branch --format='%(refname:short)'; ls -A .git/worktrees || true")).toBe("main\ntask");
  });
});
