import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, linkSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { FRAME_BYTES } from "../../src/snapshot/limits.js";
import { fingerprint } from "../support/fingerprint.js";
import { archiverOf, noticeOf, plainBox, roundTrip } from "../support/library.js";
import { isRoot, lacks } from "../support/programs.js";
import { sandbox } from "../support/sandbox.js";
import { AWKWARD_NAMES, noise, plant, treeOf, upTo } from "../support/trees.js";
import { asOrdinaryUser, NOBODY, works } from "../support/user.js";

const TIMES = ["0", "0.000001", "1", "-1", "-0.000001", "-86400.25", "-5.0000005", "1700000000.999999999"].concat([
  "1700000000.000001",
  "1234567890.123456789",
  "2147483648.000001",
  "4102444800.999999",
  "8589934592",
]);
const DEEP = upTo(15)
  .map((level) => String(level).padEnd(240, "d"))
  .join("/");

const TREES = {
  "nothing at all": {},
  "empty files and folders": { empty: "", "a/b/c": { folder: true }, "a/d": "", zeros: Buffer.alloc(1024) },
  "awkward names of files": treeOf(AWKWARD_NAMES, (name, index) => [name, `content ${index}`]),
  "awkward names of folders": treeOf(AWKWARD_NAMES, (name) => [`${name}/${name}`, name]),
  "awkward targets of links": treeOf(AWKWARD_NAMES, (name, index) => [`${index}`, { symlink: name }]),
  "awkward names of hard links": {
    ...treeOf(AWKWARD_NAMES, (name) => [`a/${name}`, name]),
    ...treeOf(AWKWARD_NAMES, (name) => [`b/${name}`, { hardLink: `a/${name}` }]),
  },
  "long and deep paths": { [`${DEEP}/file`]: "far", [`${"a/".repeat(200)}file`]: "deep" },
  "symbolic links": {
    "folder/file": "content",
    toFolder: { symlink: "folder" },
    dangling: { symlink: "../nowhere", mtime: "1000.000001" },
    loop: { symlink: "loop" },
    up: { symlink: ".." },
    untidy: { symlink: ".//folder/../folder/" },
    long: { symlink: "x/".repeat(2047) },
  },
  "hard links": {
    "z/first": { content: "shared", mode: 0o444, mtime: "77.5" },
    "a/second": { hardLink: "z/first" },
    third: { hardLink: "z/first" },
    lookalike: { content: "shared", mode: 0o444, mtime: "77.5" },
    empty: "",
    emptyToo: { hardLink: "empty" },
    large: noise(FRAME_BYTES + 1),
    largeToo: { hardLink: "large" },
    link: { symlink: "third" },
    linkToo: { hardLink: "link" },
  },
  "named pipes": {
    pipe: { pipe: true, mode: 0o620, mtime: "5.5" },
    pipeToo: { hardLink: "pipe" },
    "-in/\udcff\n": { pipe: true },
  },
  modes: {
    ...treeOf([0o400, 0o444, 0o600, 0o666, 0o755, 0o777, 0o4755, 0o2755, 0o7777], (mode) => [`f${mode}`, { mode }]),
    ...treeOf([0o500, 0o555, 0o700, 0o777, 0o1777, 0o2775], (mode) => [`d${mode}`, { folder: true, mode }]),
    "d1533/plain": { folder: true, mode: 0o755 },
    "d365/file": "in a read-only folder",
    ".": { folder: true, mode: 0o2550 },
  },
  times: {
    ...treeOf(TIMES, (mtime) => [`file ${mtime}`, { mtime }]),
    ...treeOf(TIMES, (mtime) => [`folder ${mtime}`, { folder: true, mtime }]),
    ...treeOf(TIMES, (mtime) => [`link ${mtime}`, { symlink: "x", mtime }]),
    ".": { folder: true, mtime: "42.000042" },
  },
  "sizes around a tar block and an age chunk": treeOf([1, 511, 512, 513, 65535, 65536, 65537], (size) => [
    `${size}`,
    noise(size, size),
  ]),
  "sizes around a frame": treeOf(
    [-2560, -2049, -2048, -2047, -513, -512, -511, -1, 0, 1, FRAME_BYTES - 512],
    (more) => [`size${more}`, noise(FRAME_BYTES + more, more + 5000)],
  ),
  "a file too large for one job, among small ones": { a: "before", b: noise((32 << 20) + 1), c: "after" },
  "enough files for worker threads": {
    ...treeOf(upTo(2100), (index) => [`flat/${index}`, index % 7 ? `file ${index}` : ""]),
    ...treeOf(upTo(500), (index) => [`nested/${index % 23}/${index % 11}/\udcff${index}`, noise(index * 9, index)]),
    ...treeOf(upTo(250), (index) => [`links/${index}`, { hardLink: `flat/${index * 8}` }]),
    ...treeOf(upTo(250), (index) => [`symlinks/${index}`, { symlink: `\udcfe${index}` }]),
  },
};

test.each(Object.keys(TREES))("%s", (name) => roundTrip(plainBox(TREES[name])));

test("awkward names in a worktree, tracked, changed, untracked and ignored", async () => {
  const box = sandbox();
  const copies = (folder, content) => treeOf(AWKWARD_NAMES, (name) => [`${folder}/${name}`, content]);
  plant(box.ws, { ...copies("clean", "one"), ...copies("changed", "one") });
  box.sh("save");
  plant(box.ws, { ...copies("changed", "two"), ...copies("new", "three"), ...copies("build", "four") });
  const { archived } = await roundTrip(box, {});
  const count = AWKWARD_NAMES.length;
  expect(archived.counts).toMatchObject({ commits: 1, changed: count, untracked: count, ignored: count });
});

test("what links lead to outside is neither saved nor touched", async () => {
  const box = plainBox({ folder: { symlink: "../../outside" }, file: { symlink: "../../outside/file" } });
  const outside = join(box.root, "outside");
  plant(outside, { file: { mode: 0o400, mtime: "1" }, shared: { content: "two names", mode: 0o444 } });
  linkSync(join(outside, "shared"), join(box.ws, "shared"));
  const before = fingerprint(outside);
  const { archived } = await roundTrip(box);
  expect(fingerprint(outside)).toEqual(before);
  expect(archived.bytes).toBe("two names".length);
  expect(lstatSync(join(box.ws, "shared")).nlink).toBe(1);
});

test("a socket is removed and not restored", async () => {
  const box = plainBox({ file: "content" });
  const server = createServer().listen(join(box.ws, "sock"));
  onTestFinished(() => void server.close());
  await once(server, "listening");
  await roundTrip(box);
  expect(readdirSync(box.ws)).toEqual(["file"]);
});

test("holes stay holes, and written zeros stay written", async () => {
  const box = plainBox({ dense: Buffer.alloc(1 << 20), tail: noise(5000), middle: noise(4097) });
  const script = "truncate -s 40M hole; truncate -s 9000001 tail; truncate -s 5M head middle; cat tail | head -c 9 |";
  execFileSync("sh", ["-c", `${script} tee -a head >>middle`], { cwd: box.ws });
  const { archived } = await roundTrip(box);
  const onDisk = (name) => lstatSync(join(box.ws, name)).blocks * 512;
  for (const name of ["hole", "tail", "head", "middle"]) expect(onDisk(name), name).toBeLessThan(200_000);
  expect(onDisk("dense")).toBeGreaterThanOrEqual(1 << 20);
  expect(archived.freedBytes).toBeLessThan(2 << 20);
});

test.each(["000", "077"])("the umask %s changes nothing", (mask) => {
  const box = sandbox();
  plant(box.ws, { open: { mode: 0o666 }, "a/b/closed": { mode: 0o600 }, pipe: { pipe: true, mode: 0o644 } });
  const run = asOrdinaryUser(box);
  const before = fingerprint(box.ws);
  expect(run("ws-archive", [box.ws])).toMatchObject({ status: 0 });
  const usual = process.umask(mask);
  const restored = run("ws-unarchive", [box.ws]);
  process.umask(usual);
  expect(restored).toMatchObject({ status: 0 });
  expect(fingerprint(box.ws)).toEqual(before);
});

test("an ordinary user's read-only folders and files", () => {
  const box = sandbox();
  plant(box.ws, {
    ".": { folder: true, mode: 0o555 },
    cache: { folder: true, mode: 0o555 },
    "cache/module": { folder: true, mode: 0o500 },
    "cache/module/file": { mode: 0o400 },
    "cache/module/link": { hardLink: "cache/module/file" },
    "cache/module/pipe": { pipe: true, mode: 0 },
  });
  expectUsersRoundTrip(box);
});

describe.skipIf(lacks("setfattr", "setfacl") || !works("setfattr -n user.a . && setfacl -m u:7:r ."))(
  "attributes",
  () => {
    const tree = {
      ".": { folder: true, xattrs: { "user.top": "1" } },
      several: { xattrs: { "user.empty": "", "user.binary": noise(900), "user.é a": "\0" } },
      empty: { content: "", xattrs: { "user.a": "1" } },
      linked: { hardLink: "several" },
      readOnly: { xattrs: { "user.a": "1" }, acl: "u:7:r", mode: 0o444 },
      masked: { acl: "u:7:rwx,g:8:rw", mode: 0o640 },
      pipe: { pipe: true, acl: "u:7:w" },
      hands: { folder: true, xattrs: { "user.a": "1" }, acl: "u:7:rx,d:u:7:rwx", mode: 0o555 },
      "hands/inherits-nothing": "older than the default ACL",
    };

    test("extended attributes and ACLs", async () => {
      const box = plainBox(tree);
      expect(fingerprint(box.ws).files["./readOnly"].xattrs).toHaveLength(2);
      const { archived, restored } = await roundTrip(box);
      expect([...archived.notices, ...restored.notices].map(({ code }) => code)).toEqual(["key-created"]);
    });

    test("those of an ordinary user", () => {
      const box = sandbox();
      plant(box.ws, tree);
      expectUsersRoundTrip(box);
    });

    test("a parent's default ACL and setgid bit are not handed down", async () => {
      const box = plainBox({ "folder/file": "content", pipe: { pipe: true }, link: { symlink: "x" } });
      plant(join(box.ws, ".."), { ".": { folder: true, acl: "d:u:7:rwx", mode: 0o2775, owner: isRoot && [0, 7] } });
      await roundTrip(box);
    });

    test("those that cannot be read are named", async () => {
      const box = plainBox({ "\udcff": { xattrs: { "user.a": "1" } } });
      const result = await archiverOf(box).archive({ path: box.ws, plain: true, keep: true });
      expect(noticeOf(result, "xattrs-unread").paths).toEqual(["\udcff"]);
    });

    test.skipIf(!works("touch f; setfattr -n trusted.a f"))("a capability outlasts the change of owner", async () => {
      const capability = Buffer.from("0100000200200000000000000000000000000000", "hex");
      const file = { owner: [7, 7], xattrs: { "security.capability": capability } };
      await roundTrip(plainBox({ file, link: { symlink: "file", xattrs: { "trusted.a": "1" } } }));
    });
  },
);

describe.skipIf(!isRoot)("owners", () => {
  test("of every kind of entry, with set-id bits and modes that only root can read", () =>
    roundTrip(
      plainBox({
        ".": { folder: true, owner: [5, 6] },
        setId: { owner: [7, 8], mode: 0o6755 },
        large: { owner: [3_000_000, 4_000_000_000] },
        closed: { folder: true, owner: [9, 0], mode: 0 },
        "closed/file": { mode: 0 },
        link: { symlink: "setId", owner: [10, 11] },
        pipe: { pipe: true, owner: [0, 12] },
      }),
    ));

  test("an ordinary user is told of those that it cannot set, and gains no set-id file", () => {
    const box = sandbox();
    const run = asOrdinaryUser(box);
    plant(box.ws, { roots: { content: "not mine", mode: 0o4755 } });
    expect(run("ws-archive", [box.ws])).toMatchObject({ status: 0 });
    const result = JSON.parse(run("ws-unarchive", [box.ws, "--json"]).stdout);
    expect(noticeOf(result, "owners-not-set").paths).toEqual(["roots"]);
    expect(lstatSync(join(box.ws, "roots"))).toMatchObject({ uid: NOBODY, mode: 0o100755 });
    expect(readFileSync(join(box.ws, "roots"), "utf8")).toBe("not mine");
  });
});

test("a file larger than the bound on memory stays within it", () => {
  const box = sandbox();
  plant(box.root, {
    block: noise(20 << 20),
    // Not maxRSS, which on Linux starts at the size of the process that forked: this one.
    "peak.cjs": `if (require("worker_threads").isMainThread)
      process.on("exit", () => console.error(require("fs").readFileSync("/proc/self/status", "utf8")));`,
  });
  const sum = box.sh('for n in {1..20}; do cat "$ROOT/block"; done >large.log; cksum large.log');
  for (const command of ["ws-archive", "ws-unarchive"]) {
    const { status, stderr } = box.run(command, [box.ws], { env: { NODE_OPTIONS: `-r ${box.root}/peak.cjs` } });
    expect(status, stderr).toBe(0);
    expect(Number(/VmHWM:\s+(\d+)/.exec(stderr)[1]) * 1024, command).toBeLessThan(300e6);
  }
  expect(box.sh("cksum large.log")).toBe(sum);
});

function expectUsersRoundTrip(box) {
  const run = asOrdinaryUser(box);
  const before = fingerprint(box.ws);
  expect(run("ws-archive", [box.ws])).toMatchObject({ status: 0 });
  expect(existsSync(box.ws)).toBe(false);
  expect(run("ws-unarchive", [box.ws])).toMatchObject({ status: 0, stderr: "" });
  expect(fingerprint(box.ws)).toEqual(before);
  expect(readdirSync(join(box.ws, ".."))).toEqual(["task"]);
}
