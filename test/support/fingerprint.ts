// What the file system and git see in a folder, as a plain value for `toEqual`. It imports nothing from src/.
import { isUtf8 } from "node:buffer";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { closeSync, lstatSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from "node:fs";
import { join } from "node:path";

const PSEUDO_REFS = ["HEAD", "ORIG_HEAD", "AUTO_MERGE", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"].concat([
  "BISECT_HEAD",
  "BISECT_EXPECTED_REV",
  "MERGE_AUTOSTASH",
  "NOTES_MERGE_PARTIAL",
]);
/** Parts of a git directory that git is asked about instead, or that say where the checkout is. */
const NOT_STATE = /^(objects|refs|reftable|logs|modules|worktrees|packed-refs|index|sharedindex\..*|(git|common)dir)$/;
const NAMES_BRANCH = /^(rebase-(merge|apply)\/(head-name|update-refs)|BISECT_START)$/;
const block = Buffer.allocUnsafe(1 << 20);

/**
 * `{ files, checkouts }`, each keyed by "." or "./PATH". It holds no absolute path, so a restore elsewhere compares
 * equal. Sockets are left out. Git runs clean filters, and touches tree objects when it reads a sparse index.
 *
 * `filesOnly` asks git nothing and leaves out `.git` files. `otherBranch` leaves out the branch's name and settings.
 */
export function fingerprint(dir, { filesOnly = false, otherBranch = false } = {}) {
  const [files, checkouts, firstNames] = [{}, {}, new Map()];
  const xattrs = readXattrs(dir);

  function visit(path, relative) {
    const key = show(relative);
    const stats = lstatSync(path, { bigint: true });
    if (stats.isSocket()) return;
    const isLinkFile = stats.isFile() && key.endsWith("/.git");
    if (isLinkFile && filesOnly) return;
    const entry = { mode: stats.mode.toString(8), owner: `${stats.uid}:${stats.gid}` };
    files[key] = entry;
    if (xattrs.has(key)) entry.xattrs = xattrs.get(key);
    if ((isLinkFile && checkouts[key.slice(0, -5)]) || /\/\.git\/(.+\/)?worktrees\/[^/]+\/gitdir$/.test(key)) {
      entry.pointer = /^(gitdir: )?\//.test(readFileSync(path, "latin1")) ? "absolute" : "relative";
      return;
    }
    // Git touches a shared index whenever it reads one.
    if (!/\/sharedindex\.[0-9a-f]+$/.test(key)) entry.mtime = microseconds(stats.mtimeNs);
    if (stats.isDirectory()) {
      // Bun gives plain byte arrays.
      const listed = () => readdirSync(path, { encoding: "buffer" }).map((name) => Buffer.from(name));
      const names = orCode(() => listed().sort(Buffer.compare));
      if (typeof names === "string") return void Object.assign(entry, { unreadable: names });
      if (!filesOnly && names.some((name) => name.toString() === ".git")) {
        const checkout = askGit(path.toString(), otherBranch);
        if (checkout) checkouts[key] = checkout;
      }
      for (const name of names) {
        const failure = orCode(() => visit(below(path, name), below(relative, name)));
        if (failure) files[show(below(relative, name))] = { unreadable: failure };
      }
      return;
    }
    if (firstNames.has(stats.ino)) entry.sameFileAs = firstNames.get(stats.ino);
    else firstNames.set(stats.ino, key);
    if (stats.isSymbolicLink()) entry.target = show(readlinkSync(path, "buffer"));
    if (stats.isFile()) Object.assign(entry, { size: Number(stats.size), sha1: orCode(() => hash(path)) });
  }

  visit(Buffer.from(dir), Buffer.from("."));
  return { files, checkouts };
}

function askGit(dir, otherBranch) {
  const env = { ...process.env, GIT_OPTIONAL_LOCKS: "0", GIT_NO_LAZY_FETCH: "1", LC_ALL: "C" };
  const settings = ["core.fsmonitor=false", "safe.directory=*", "core.quotePath=true"].flatMap((each) => ["-c", each]);
  function git(args, input = []) {
    const options = { cwd: dir, env, input: input.map((line) => `${line}\n`).join(""), maxBuffer: 1 << 28 };
    const { status, stdout } = spawnSync("git", [...settings, ...args], options);
    const lines = `${stdout ?? ""}`.split("\n").filter(Boolean);
    return status === 0 ? lines : [...lines, `git ${args[0]} exited with ${status}`];
  }

  const where = ["--path-format=absolute", "--git-dir", "--git-common-dir", "--show-toplevel"];
  const [gitDir, commonDir, top] = git(["rev-parse", ...where]);
  if (top === undefined || lstatSync(top, { throwIfNoEntry: false })?.ino !== lstatSync(dir).ino) return undefined;

  const state = readState(gitDir, "");
  const status = git(["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-uall", "--ignored=matching"]);
  const current = status.find((line) => line.startsWith("# branch.head "))?.slice(14);
  const left = [state["rebase-merge/head-name"], state["rebase-apply/head-name"], state.BISECT_START].find(
    (name) => name !== undefined && !/^(detached HEAD|[0-9a-f]{40,64})$/m.test(name),
  );
  const branch = current === "(detached)" ? left?.trim().replace(/^refs\/heads\//, "") : current;
  const own = gitDir === commonDir ? [] : ["refs/worktree", "refs/bisect", "refs/rewritten"];
  const asked = [...PSEUDO_REFS, `refs/heads/${branch}`];
  const answers = git(["cat-file", "--batch-check=%(objectname)"], asked);
  const found = {
    detached: current === "(detached)",
    tip: answers.at(-1).endsWith(" missing") ? null : answers.at(-1),
    pseudoRefs: PSEUDO_REFS.map((name, at) => `${name} ${answers[at]}`).filter((line) => !line.endsWith(" missing")),
    refs: git(["for-each-ref", "--format=%(refname) %(objectname)", ...own]).filter(
      (line) => !line.startsWith("refs/ws-archive/"),
    ),
    reflog: git(["log", "-g", "--date=raw", "--format=%H %gd %gn %gs", "--ignore-missing", "HEAD", "--"]),
    index: git(["ls-files", "--stage", "-v", "--resolve-undo", "--sparse"]),
    status: status.filter((line) => !line.startsWith("#")),
    state,
  };

  // An object that was never there, such as a submodule's commit, is missing before and after alike.
  const named = [...new Set(JSON.stringify(found).match(/(?<![0-9a-f])(?:[0-9a-f]{64}|[0-9a-f]{40})(?![0-9a-f])/g))];
  const looked = git(["cat-file", "--batch-check=%(objectname)"], named);
  const present = looked.filter((line) => !line.includes(" "));
  const reached = git(["rev-list", "--objects", "--no-object-names", "--missing=print", "--stdin"], present);
  found.missingObjects = [...looked, ...reached].filter((line) => /^\?| /.test(line)).sort();

  if (otherBranch) {
    for (const name of Object.keys(state).filter((each) => NAMES_BRANCH.test(each))) {
      const lines = state[name].split("\n");
      state[name] = lines.map((line) => (line.replace(/^refs\/heads\//, "") === branch ? "BRANCH" : line)).join("\n");
    }
    return found;
  }
  const branchSettings = git(["config", "--list"]).filter((line) => line.startsWith(`branch.${branch}.`));
  return { branch: branch ?? null, branchSettings, ...found };
}

/** The text of every other file in a git directory: merges, rebases, sparse patterns, a lock. */
function readState(gitDir, folder, state = {}) {
  for (const each of readdirSync(join(gitDir, folder), { withFileTypes: true })) {
    const name = join(folder, each.name);
    if (NOT_STATE.test(name) || PSEUDO_REFS.includes(name) || name === "hooks") continue;
    if (each.isDirectory()) readState(gitDir, name, state);
    if (!each.isFile()) continue;
    const text = readFileSync(join(gitDir, name), "latin1");
    state[name] = name.startsWith("config") ? text.replace(/^\s*worktree = .*$/m, "worktree") : text;
  }
  return state;
}

/** Extended attributes by key, ACLs among them. Empty where getfattr is not installed. */
function readXattrs(dir) {
  const args = ["-RPhd", "--absolute-names", "-m", "-", "-e", "hex", "."];
  const { stdout } = spawnSync("getfattr", args, { cwd: dir, encoding: "latin1", maxBuffer: 1 << 28 });
  const found = new Map();
  for (const paragraph of (stdout ?? "").split("\n\n").filter(Boolean)) {
    const [heading, ...values] = paragraph.split("\n");
    const name = heading.slice(8).replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));
    const kept = values.filter((line) => !line.startsWith("security.selinux")).sort();
    if (kept.length > 0) found.set(show(Buffer.from(name, "latin1")), kept);
  }
  return found;
}

function hash(path) {
  const [file, sum] = [openSync(path, "r"), createHash("sha1")];
  for (let got = readSync(file, block); got > 0; got = readSync(file, block)) sum.update(block.subarray(0, got));
  closeSync(file);
  return sum.digest("hex");
}

function orCode(read) {
  try {
    return read();
  } catch (error) {
    if (error.code === "EACCES") return error.code;
    throw error;
  }
}

const microseconds = (ns) => `${(ns - (((ns % 1000n) + 1000n) % 1000n)) / 1000n}`;
const below = (folder, name) => Buffer.concat([folder, Buffer.from("/"), name]);
/** No name holds a NUL, so marking bytes with one keeps all names apart. */
const show = (bytes) => (isUtf8(bytes) ? bytes.toString() : `${bytes.toString("latin1")}\0(bytes)`);
