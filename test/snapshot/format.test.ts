import { execFileSync, spawnSync } from "node:child_process";
import { lstatSync, mkdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { archiverOf, plainBox } from "../support/library.js";
import { isRoot, lacks } from "../support/programs.js";
import { sandbox } from "../support/sandbox.js";
import { AWKWARD_NAMES, bytesOf, noise, plant, treeOf, upTo } from "../support/trees.js";
import { decrypt, encrypt, flagOf, manifestFor, nameOf, read, write } from "./reference.js";

const TREE = {
  ...treeOf(AWKWARD_NAMES, (name) => [`names/${name}/${name}`, name]),
  ...treeOf(AWKWARD_NAMES, (name, index) => [`links/${index}`, { symlink: name }]),
  ...treeOf(AWKWARD_NAMES, (name, index) => [`same/${index}`, { hardLink: `names/${name}/${name}` }]),
  large: { content: noise(5_000_000), mode: 0o4750, owner: isRoot && [3_000_000, 262_144] },
  empty: { content: "", mode: 0o400 },
  pipe: { pipe: true },
};

const open = async (file, { identity }) => read(await decrypt(readFileSync(file), identity));

test("another reader finds the disk in the entry list, and the same in the tar", async () => {
  const times = { old: { mtime: "-86400.25" }, late: { mtime: "8589934592" } };
  const box = plainBox({ ...TREE, ...times, ...treeOf(upTo(1200), (index) => [`many/${index}`, ""]) });
  const { file, workspaceId, snapshotId } = await archiverOf(box).archive({ path: box.ws, plain: true, keep: true });
  const { manifest, entries, members, parts } = await open(file, box);
  expect(manifest).toMatchObject({ format: 1, kind: "snapshot", workspace: workspaceId, snapshot: snapshotId });
  expect(manifest).toMatchObject({ roots: [box.ws], repositories: [], layers: [], origin: "user" });
  expect(parts.length).toBeGreaterThan(1);
  expect(entries).toHaveLength(Object.keys(fingerprint(box.ws).files).length);
  expect(members).toHaveLength(entries.length);

  for (const [index, entry] of entries.entries()) {
    const path = Buffer.concat([Buffer.from(box.ws), nameOf(entry).subarray("files".length)]);
    const stats = lstatSync(path, { bigint: true });
    const common = { mode: Number(stats.mode & 0o7777n), uid: Number(stats.uid), gid: Number(stats.gid) };
    expect(entry).toMatchObject({ ...common, mtime: Number(stats.mtimeNs / 1000n) });
    if (entry.type === "file") expect(entry.content.equals(readFileSync(path))).toBe(true);
    if (entry.type === "symlink") expect(nameOf(entry, "target")).toEqual(readlinkSync(path, "buffer"));
    const { name, linkName, flag, mode, uid, gid, mtime, offset } = members[index];
    expect([name, linkName].map((bytes) => bytes.toString("latin1"))).toEqual(
      [nameOf(entry), nameOf(entry, flag === "1" ? "link" : "target")].map((bytes) => bytes.toString("latin1")),
    );
    expect({ flag, mode, uid, gid, mtime }).toEqual({
      ...common,
      flag: flagOf(entry),
      mtime: Math.floor(entry.mtime / 1e6),
    });
    if (flag === "0" && entry.size > 0) expect(entry.offset).toBe(offset);
  }
});

test("another reader finds git's state, and a pack that stands alone", async () => {
  const box = sandbox();
  box.sh("echo new >new.txt; save; mess; rm notes.txt; echo noise >debug.log");
  const [head, staged, committed] = box.sh("git rev-parse HEAD :app.txt HEAD:app.txt").split("\n");
  const { file } = await archiverOf(box).archive({ path: box.ws, exclude: ["*.log"], message: "a note" });
  const { manifest, entries, members } = await open(file, box);
  expect(manifest).toMatchObject({ branch: "task", message: "a note", repositories: [{ head, branch: "task" }] });
  expect(manifest.counts).toMatchObject({ commits: 1, changed: 2, untracked: 1, ignored: 2 });
  expect(manifest.dropped).toEqual({ patterns: ["*.log"], paths: ["debug.log"], files: 1, bytes: 6 });

  const byPath = Object.fromEntries(entries.map((entry) => [entry.path, entry]));
  expect(byPath).toMatchObject({
    "files/app.txt": { git: "changed", staged: "modified", index: { oid: staged }, head: { oid: committed } },
    "files/new.txt": { git: "clean" },
    "files/plan.md": { git: "untracked" },
    "files/.env": { git: "ignored" },
    "files/notes.txt": { type: "deleted" },
    "files/debug.log": { dropped: true },
    "git/0/private/HEAD": { content: Buffer.from("ref: refs/heads/task\n") },
  });
  expect(byPath["files/debug.log"]).not.toHaveProperty("sha256");
  const names = members.map(({ name }) => name.toString());
  expect(names).toEqual(entries.filter(({ type, dropped }) => type !== "deleted" && !dropped).map(({ path }) => path));
  const areas = names.map((name) => /^(git\/0\/\w+|files)/.exec(name)[0]);
  expect([...new Set(areas)]).toEqual(["git/0/pack", "git/0/private", "files"]);

  const pack = entries.filter(({ path }) => path.startsWith("git/0/pack.")).map(({ content }) => content);
  writeFileSync(join(box.root, "pack"), Buffer.concat(pack));
  const shown = box.sh(`git init -q empty; cd empty; git unpack-objects -q <../pack; git cat-file -p ${staged}`);
  expect(shown).toBe("app\nstaged line");
});

test.each([
  { frameBytes: 333, partLines: 1 },
  { frameBytes: 16 << 20, partLines: 1000 },
])("a snapshot from another writer is restored: %j", async (cuts) => {
  const large = noise(cuts.frameBytes * 1.25 + 0.75 * (cuts.frameBytes % 2));
  const box = plainBox({ file: "makes a key" });
  await archiverOf(box).archive({ path: box.ws, plain: true });
  const entries = [
    { path: "files", type: "folder", mode: 0o750 },
    { path: "files/large", type: "file", content: large, mtime: -1_500_000, later: "a key of a later version" },
    { path64: bytesOf("files/\udcff").toString("base64"), type: "file", content: "text", mode: 0o600 },
    { path: "files/same", type: "file", content: "text", link64: bytesOf("files/\udcff").toString("base64") },
    { path: "files/link", type: "symlink", target64: "/g==", mode: 0o777 },
    { path: "files/gone/away", type: "deleted" },
    { path: "files/socket", type: "socket" },
  ];
  const [to, file] = [join(box.root, "restored"), join(box.root, "foreign.age")];
  const manifest = { ...manifestFor(to), later: [1] };
  writeFileSync(file, await encrypt(write({ manifest, entries, ...cuts }), box.identity));
  expect(await archiverOf(box).unarchive({ workspace: file })).toMatchObject({ workspaceId: "foreign", path: to });

  const mtime = "1000000000";
  plant(box.ws, {
    ".": { folder: true, mode: 0o750, mtime },
    large: { content: large, mode: 0o644, mtime: "-1.5" },
    "\udcff": { content: "text", mode: 0o600, mtime },
    same: { hardLink: "\udcff" },
    link: { symlink: "\udcfe", mtime },
  });
  expect(fingerprint(to)).toEqual(fingerprint(box.ws));
});

test.skipIf(lacks("age", "zstd", "tar"))("age, zstd and tar yield the files", async () => {
  const box = sandbox();
  plant(box.ws, TREE);
  execFileSync("find", [box.ws, "-exec", "touch", "-h", "-d", "@1500000000", "{}", "+"]);
  const before = fingerprint(box.ws, { filesOnly: true });
  const { file } = await archiverOf(box).archive({ path: box.ws });
  for (const LC_ALL of ["C", "C.UTF-8"]) {
    const cwd = join(box.root, LC_ALL);
    mkdirSync(cwd);
    const args = ["-o", "pipefail", "-c", 'age -d -i "$0" "$1" | zstd -d | tar -xp', box.identity, file];
    const done = spawnSync("bash", args, { cwd, env: { ...box.env, LC_ALL }, encoding: "utf8" });
    // GNU tar 1.34 does not know the record that marks a name as no UTF-8, and says so.
    expect([done.status, done.stderr.replace(/^tar: .*'hdrcharset'\n/gm, "")]).toEqual([0, ""]);
    expect(fingerprint(join(cwd, "files"), { filesOnly: true })).toEqual(before);
  }
});
