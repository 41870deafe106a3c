import { execFileSync } from "node:child_process";
import fs, { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { requireSafeRoots } from "../../../src/transaction/places.js";
import { fingerprint } from "../../support/fingerprint.js";
import { archiverOf, failureOf, litter, plainBox } from "../../support/library.js";
import { isRoot } from "../../support/programs.js";
import { sandbox } from "../../support/sandbox.js";
import { plant } from "../../support/trees.js";
import { asOrdinaryUser, canMount, withMounts, works } from "../../support/user.js";

const canFlag = works("touch f; chattr +i f && chattr -i f");
const LONG = "n=$(printf %0200d 0); for i in {1..21}; do mkdir $n; cd $n; done";

/**
 * `make` is run in the worktree. `path` is archived and `names` is the path that the error must give, both below the
 * sandbox's root. `keep` says that the refusal concerns only removal, and `savesRest` that `keep` fails only after
 * saving all else.
 */
const REFUSALS = {
  "a folder with no .git": { make: "mkdir $ROOT/bare", path: "bare", code: "NOT_A_CHECKOUT", hint: "--plain" },
  "a folder of checkouts": { path: "trees", code: "NOT_A_CHECKOUT", hint: "trees/*" },
  "a subfolder of a checkout": { path: "trees/task/lib", plain: true, code: "INSIDE_CHECKOUT", hint: "top folder" },
  "a link to such a subfolder": {
    make: "ln -s $WS/lib $ROOT/link",
    path: "link",
    names: "trees/task/lib",
    plain: true,
    code: "INSIDE_CHECKOUT",
    hint: "top folder",
  },
  "a repository's git directory": { path: "repo/.git", plain: true, code: "INSIDE_CHECKOUT", hint: "top folder" },
  "the home folder": { home: "trees/task", plain: true, code: "PROTECTED_FOLDER", hint: "own folder" },
  "a folder that holds the home folder": { home: "trees/task/lib", code: "PROTECTED_FOLDER", hint: "own folder" },
  "a checkout that a worktree outside depends on": {
    path: "repo",
    names: "trees/task",
    code: "HAS_WORKTREES",
    hint: "--keep",
    keep: true,
  },
  "a bare repository that a worktree depends on": {
    make: "git -C $REMOTE worktree add -q $ROOT/other",
    path: "remote.git",
    names: "other",
    plain: true,
    code: "HAS_WORKTREES",
    hint: "--keep",
    keep: true,
  },
  "a nested repository that a worktree outside depends on": {
    make: "git clone -q $REMOTE inner; git -C inner worktree add -q $ROOT/other",
    names: "other",
    code: "HAS_WORKTREES",
    hint: "--keep",
    keep: true,
  },
  "a locked worktree": { make: "git worktree lock .", code: "WORKTREE_LOCKED", hint: "worktree unlock", keep: true },
  "a locked worktree inside": {
    make: "git worktree add -q --lock inner",
    names: "trees/task/inner",
    code: "WORKTREE_LOCKED",
    hint: "worktree unlock",
    keep: true,
  },
  "the store inside": { store: "trees/task/build/store", code: "STORE_INSIDE", hint: "--store" },
  "the store behind a link inside": {
    make: "mkdir $ROOT/far; ln -s $ROOT/far near",
    store: "trees/task/near/store",
    code: "STORE_INSIDE",
    hint: "--store",
  },
  "a link to a store inside": {
    make: "mkdir build; ln -s $WS/build $ROOT/link",
    store: "link",
    code: "STORE_INSIDE",
    hint: "--store",
  },
  "a workspace inside the store": { store: "trees", code: "STORE_INSIDE", hint: "--store" },
  "the key inside": { identity: "trees/task/key.txt", code: "KEY_INSIDE", hint: "--identity" },
  "a link to a key inside": {
    make: "ln -s $WS/key.txt $ROOT/link",
    identity: "link",
    code: "KEY_INSIDE",
    hint: "--identity",
  },
  "the key in the private git directory": {
    identity: "repo/.git/worktrees/task/key.txt",
    names: "repo/.git/worktrees/task",
    code: "KEY_INSIDE",
    hint: "--identity",
  },
  "the store in the private git directory": {
    store: "repo/.git/worktrees/task/store",
    look: ({ ws }) => fingerprint(ws, { filesOnly: true }),
    names: "repo/.git/worktrees/task",
    code: "STORE_INSIDE",
    hint: "--store",
  },
  "a worktree that is its own private git directory": {
    make: "git -C $REMOTE worktree add -q worktrees/both",
    path: "remote.git/worktrees/both",
    code: "INSIDE_CHECKOUT",
    hint: "git worktree add",
  },
  "a device node": {
    skip: !works("mknod node c 1 3"),
    make: "mknod lib/node c 1 3",
    names: "trees/task/lib/node",
    code: "DEVICE_NODE",
    hint: "remove it",
    savesRest: true,
  },
  "an immutable file": immutable("lib/code.js"),
  "an immutable folder": immutable("lib"),
  "more than 4 TB": {
    skip: !works("truncate -s 5T file"),
    make: "truncate -s 5T huge.log",
    look: ({ sh }) => sh("ls -lR"),
    names: false,
    code: "LIMIT",
    hint: "largest files",
  },
  "a path that is too long": {
    make: LONG,
    look: ({ sh }) => sh("find . -printf '%f %T@\\n'"),
    names: false,
    code: "LIMIT",
    hint: "shorten",
    savesRest: true,
  },
};

function immutable(name) {
  return {
    skip: !canFlag,
    make: `chattr +i ${name}`,
    undo: `find $ROOT/trees -path '*/${name}' -exec chattr -i {} +`,
    names: `trees/task/${name}`,
    code: "UNDELETABLE",
    hint: "chattr -i",
    keep: true,
  };
}

const lookAround = ({ root, repo }) => [fingerprint(join(root, "trees")), fingerprint(repo, { filesOnly: true })];

for (const [name, refusal] of Object.entries(REFUSALS)) {
  test.skipIf(refusal.skip)(name, async () => {
    const { make, undo, path = "trees/task", names = path, plain, home, code, hint, look = lookAround } = refusal;
    const box = sandbox();
    box.sh(`mess; ${make ?? ""}`);
    if (undo) onTestFinished(() => void box.sh(undo));
    if (home) vi.stubEnv("HOME", join(box.root, home));
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const key of ["store", "identity"]) if (refusal[key]) box[key] = join(box.root, refusal[key]);
    const archive = (more) => archiverOf(box).archive({ path: join(box.root, path), plain, ...more });
    const before = look(box);

    const error = await failureOf(archive());
    expect(error).toMatchObject({ code, kind: "refused", hint: expect.stringContaining(hint) });
    if (names) {
      expect(error.paths).toContain(join(box.root, names));
      expect(error.message).toContain(basename(names));
    }
    expect(await failureOf(archive({ dryRun: true }))).toMatchObject({ code, message: error.message });
    if (!refusal.keep && !refusal.savesRest) expect(await failureOf(archive({ keep: true }))).toMatchObject({ code });
    expect(look(box)).toEqual(before);
    expect([...box.snapshots(), ...litter(box)]).toEqual([]);
    expect(existsSync(box.identity)).toBe(false);

    if (refusal.savesRest) {
      expect(await failureOf(archive({ keep: true }))).toMatchObject({ code });
      expect(box.snapshots()).toHaveLength(1);
    }
    if (!refusal.keep) return;
    const kept = fingerprint(box.ws);
    expect(await archive({ keep: true })).toMatchObject({ status: "captured", freedBytes: 0 });
    expect(fingerprint(box.ws)).toEqual(kept);
  });
}

test.skipIf(!canFlag)(
  "an append-only file, which Node cannot tell beforehand, is saved, stays and is named",
  async () => {
    const box = plainBox({ "logs/audit": "lines", other: "content" });
    const before = fingerprint(box.ws);
    const chattr = (flag) => execFileSync("find", [box.root, "-name", "audit", "-exec", "chattr", flag, "{}", "+"]);
    chattr("+a");
    onTestFinished(() => void chattr("-a"));
    const { leftovers } = await archiverOf(box).archive({ path: box.ws, plain: true });
    expect(leftovers.map((path) => fs.readFileSync(path, "utf8"))).toEqual(["lines"]);
    await archiverOf(box).unarchive({ workspace: box.ws });
    expect(fingerprint(box.ws)).toEqual(before);
  },
);

test.skipIf(!canFlag).each([".git", ".git/worktrees", ".git/worktrees/task"])(
  "a registration that an append-only %s holds in place stops the archive before anything changes",
  async (folder) => {
    const box = sandbox();
    const before = fingerprint(box.ws);
    box.sh(`chattr +a ${folder}`, box.repo);
    const refusal = await failureOf(archiverOf(box).archive({ path: box.ws })).finally(() =>
      box.sh(`chattr -a ${folder}`, box.repo),
    );
    expect(refusal).toMatchObject({ code: "UNDELETABLE", hint: expect.stringContaining("chattr -a") });
    expect([fingerprint(box.ws), box.snapshots()]).toEqual([before, []]);
  },
);

test.skipIf(!canMount)("a store that a sandbox has made read-only is named, with the way out", () => {
  const box = sandbox();
  box.json("ws-archive", [box.ws, "--keep"]);
  const run = withMounts(box, "mount --bind store store; mount -o remount,bind,ro store");
  const { error } = JSON.parse(run("ws-archive", [box.ws, "--keep", "--json"]).stdout).results[0];
  expect(error).toMatchObject({ paths: [box.store], hint: expect.stringContaining("sandbox") });
});

test.skipIf(!canMount)("a write that finds the disk full names it", () => {
  const box = sandbox();
  box.json("ws-archive", [box.ws]);
  const fill =
    "mkdir small; mount -t tmpfs -o size=1m none small; cp -a store small; cat /dev/zero >small/fill || true";
  const { stderr } = withMounts(box, fill)("ws-unarchive", [box.ws, "--store", "small/store"]);
  expect(stderr).toMatch(/the disk of \S*small\/store\S* is full/);
});

test("what stays in a folder that is closed during removal is named", () => {
  const box = sandbox();
  const closer = `
    const fs = require("node:fs");
    const unlink = fs.unlinkSync;
    fs.unlinkSync = (path) => {
      if (/\\.ws-archive-.*notes\\.txt$/.test(path)) fs.chmodSync(String(path).replace("notes.txt", "lib"), 0o644);
      unlink(path);
    };`;
  fs.writeFileSync(join(box.root, "closer.cjs"), closer);
  box.env.NODE_OPTIONS = `--require ${join(box.root, "closer.cjs")}`;
  const { results } = JSON.parse(asOrdinaryUser(box)("ws-archive", [box.ws, "--json"]).stdout);
  expect(results[0].leftovers).toEqual([expect.stringMatching(/\/lib\/code\.js$/)]);
});

/** The same, through the commands, for what takes another user or another view of the disks. */
function expectRefusedBy(run, box, { code, names, hint, keep, savesRest }) {
  const before = lookAround(box);
  for (const flags of [[], ["--dry-run"], ...(keep || savesRest ? [] : [["--keep"]])]) {
    const { status, stdout, stderr } = run("ws-archive", [box.ws, "--json", ...flags]);
    expect(status, stderr).toBe(3);
    const expected = { code, paths: [join(box.ws, names)], hint: expect.stringContaining(hint) };
    expect(JSON.parse(stdout).results[0].error).toMatchObject(expected);
  }
  expect(lookAround(box)).toEqual(before);
  expect([...box.snapshots(), ...litter(box)]).toEqual([]);
  if (!keep && !savesRest) return;
  expect(run("ws-archive", [box.ws, "--keep"])).toMatchObject({ status: keep ? 0 : 3 });
  expect(box.snapshots()).toHaveLength(1);
}

describe("for an ordinary user", () => {
  const unreadable = { code: "UNREADABLE", hint: "chmod", savesRest: true };
  const undeletable = { code: "UNDELETABLE", hint: "--keep", keep: true };
  const cases = {
    "a file that cannot be read": { make: "chmod 200 lib/code.js", names: "lib/code.js", ...unreadable },
    "a folder that cannot be listed": { make: "chmod 300 lib", names: "lib", ...unreadable },
    "a folder that cannot be entered": { make: "chmod 600 lib", names: "lib", ...unreadable },
    "a top folder that cannot be entered": { make: "chmod 600 .", names: ".", ...unreadable, savesRest: false },
    "a parent that is read-only": { make: "chmod 555 ..", names: ".", ...undeletable },
    "root's folder": { root: true, make: "chown -R 0 lib", names: "lib", ...undeletable },
    "root's file in a sticky folder": {
      root: true,
      make: "chown -R 0 lib; chmod 1777 lib",
      names: "lib/code.js",
      ...undeletable,
    },
    "a registration that cannot be removed": {
      make: "chmod 555 $REPO/.git/worktrees",
      names: "../../repo/.git/worktrees",
      ...undeletable,
    },
  };
  for (const [name, refusal] of Object.entries(cases)) {
    test.skipIf(refusal.root && !isRoot)(name, () => {
      const box = sandbox();
      const run = asOrdinaryUser(box);
      box.sh(refusal.make);
      expectRefusedBy(run, box, refusal);
    });
  }

  test.each(["file", "folder"])("a staged blob whose %s git may not read is not taken for one that is gone", (what) => {
    const box = sandbox();
    const oid = box.sh("mess; git rev-parse :app.txt");
    const run = asOrdinaryUser(box);
    const path = join(box.repo, ".git/objects", oid.slice(0, 2), what === "file" ? oid.slice(2) : "");
    box.sh(`chmod 0 "${path}"`);
    const { status, stderr } = run("ws-archive", [box.ws]);
    expect([status === 0, existsSync(box.ws), box.snapshots()]).toEqual([false, true, []]);
    expect(stderr).toContain(`${path} cannot be read`);
  });
});

test.skipIf(!canMount).each([
  ["another disk", "mount -t tmpfs none $WS/lib", "lib"],
  ["a folder of the same disk", "mount --bind $REPO/lib $WS/lib", "lib"],
  ["one file", "mount --bind $REPO/app.txt $WS/app.txt", "app.txt"],
  ["the workspace itself", "mount --bind $WS $WS", "."],
])("a mount of %s", (_, script, names) => {
  const box = sandbox();
  expectRefusedBy(withMounts(box, script), box, { code: "MOUNT_POINT", names, hint: "unmount", keep: true });
});

// The guard alone: a test must not hand the real root to anything that deletes.
test("the root of the file system", () => {
  const refused = expect.objectContaining({ code: "PROTECTED_FOLDER", paths: ["/"] });
  expect(() => requireSafeRoots({}, ["/"])).toThrow(refused);
});

describe("a restore overwrites nothing", () => {
  test.each([
    ["a file", { plain: "in the way" }],
    ["a folder with something in it", { "plain/.hidden": "in the way" }],
    ["a link to such a folder", { "other/file": "in the way", plain: { symlink: "other" } }],
  ])("%s at the path", async (_, tree) => {
    const box = plainBox({ file: "content" });
    const { workspaceId } = await archiverOf(box).archive({ path: box.ws, plain: true });
    plant(dirname(box.ws), tree);
    const before = fingerprint(dirname(box.ws));
    const error = await failureOf(archiverOf(box).unarchive({ workspace: workspaceId }));
    expect(error).toMatchObject({ code: "PATH_TAKEN", hint: expect.stringContaining("--to") });
    expect(error.paths).toEqual([fs.realpathSync(box.ws)]);
    expect(fingerprint(dirname(box.ws))).toEqual(before);
  });

  test("nor blocks another workspace's path, nor lands in the store", async () => {
    const box = plainBox({ "../other/file": "other", file: "content" });
    const [archiver, other] = [archiverOf(box), join(box.ws, "../other")];
    await archiver.archive({ path: box.ws, plain: true, workspaceId: "outer" });
    await archiver.archive({ path: other, plain: true });
    const restore = (to) => failureOf(archiver.unarchive({ workspace: other, to }));
    expect(await restore(join(box.ws, "a/b"))).toMatchObject({
      code: "PATH_TAKEN",
      hint: expect.stringContaining("ws-unarchive outer"),
    });
    expect(await restore(join(box.store, "a"))).toMatchObject({ code: "STORE_INSIDE" });
    expect(readdirSync(dirname(box.ws))).toEqual([]);
  });

  test.skipIf(!canMount)("and says beforehand that it cannot fit", () => {
    const box = sandbox();
    box.sh("head -c 3000000 /dev/urandom >large; mkdir $ROOT/small");
    box.json("ws-archive", [box.ws]);
    const run = withMounts(box, "mount -t tmpfs -o size=1m none $ROOT/small");
    const { status, stderr } = run("ws-unarchive", [box.ws, "--to", "small/task"]);
    expect(stderr).toMatch(/needs 3\.\d MB in .*small, which has 1\.0 MB/);
    expect(status).toBe(3);
  });
});

describe("names that are one on a disk that folds case", () => {
  const pairs = [
    ["files", { "a/Readme": "one", "a/README": "two" }],
    ["folders", { "a/Readme/x": "one", "a/README/y": "two" }],
    ["a link and a folder", { "a/Readme": { symlink: ".." }, "a/README/y": "two" }],
    ["two hard links", { "a/Readme": "one", "a/README": { hardLink: "a/Readme" } }],
    ["a pipe and an empty file", { "a/Readme": { pipe: true }, "a/README": "" }],
  ];

  /** Makes the calls that create an entry fail as they do on such a disk. */
  function foldCase() {
    for (const [call, argument] of Object.entries({ openSync: 0, mkdirSync: 0, symlinkSync: 1, linkSync: 1 })) {
      const real = fs[call];
      vi.spyOn(fs, call).mockImplementation((...args) => {
        const path = String(args[argument]);
        const isTaken = /\/readme$/i.test(path) && readdirSync(dirname(path)).some((name) => /^readme$/i.test(name));
        if (isTaken) throw Object.assign(new Error("file already exists"), { code: "EEXIST", syscall: call });
        return real(...args);
      });
    }
    onTestFinished(() => void vi.restoreAllMocks());
  }

  test.each(pairs)("%s are refused, naming both", async (_, tree) => {
    const box = plainBox(tree);
    await archiverOf(box).archive({ path: box.ws, plain: true });
    foldCase();
    const error = await failureOf(archiverOf(box).unarchive({ workspace: box.ws }));
    expect(error).toMatchObject({ code: "NAME_COLLISION", hint: expect.stringContaining("--to") });
    expect(error.paths.toSorted()).toEqual(["a/README", "a/Readme"]);
    expect(error.message).toMatch(/a\/README.*a\/Readme|a\/Readme.*a\/README/);
    expect([...readdirSync(dirname(box.ws)), ...litter(box)]).toEqual([]);
  });
});
