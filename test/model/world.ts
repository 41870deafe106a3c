// The real side of the model-based test: a repository, four places for worktrees inside and outside it, and a store.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

const SET_UP = `
git init -q --template= repo; cd repo
echo start >tracked; printf 'ignored\\nnode_modules/\\n.trees/\\n' >.gitignore; git add .; git commit -qm start
git config remote.origin.url nowhere; git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
git update-ref refs/remotes/origin/main HEAD; git switch -qc own; mkdir .trees`;

export function createWorld(library, root) {
  rmSync(root, { recursive: true, force: true });
  mkdirSync(root);
  sh(root, SET_UP);
  const where = { store: `${root}/store`, identity: `${root}/keys/key`, config: false };
  const places = ["trees/a", "repo/.trees/b", "trees/c", "repo/.trees/d"].map((name) => `${root}/${name}`);
  return {
    root,
    where,
    places,
    repo: `${root}/repo`,
    archiver: library.createArchiver(where),
    createArchiver: library.createArchiver,
  };
}

export function sh(cwd, script) {
  return execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8", stdio: "pipe" });
}

/** The store's snapshots and layers, each as `NAME INODE`, so that one that was rewritten is another. */
export function storedFiles({ where: { store } }) {
  const names = existsSync(store) ? readdirSync(store, { recursive: true }) : [];
  return names
    .filter((name) => name.endsWith(".tar.zst.age"))
    .map((name) => `${name} ${lstatSync(join(store, name)).ino}`);
}

/** The snapshots in the store, by its files alone. */
export function storedSnapshots(world) {
  const SNAPSHOT = /^workspaces\/(?<workspace>[^/]+)\/(?<snapshot>[^/]+)\.tar\.zst\.age /;
  const found = storedFiles(world).flatMap((name) => SNAPSHOT.exec(name)?.groups ?? []);
  return found.sort((a, b) => a.snapshot.localeCompare(b.snapshot));
}

/** A checkout as git and the disk show it, after the script `first`. Contents are named by their git object ids. */
export function stateOf(path, first = ":") {
  const script = `${first}; git rev-list HEAD; echo; git ls-files --stage`;
  const [commits, index] = sh(path, script)
    .split("\n\n")
    .map((part) => part.split("\n").filter(Boolean));
  return { commits, index, ...filesOf(path) };
}

export function filesOf(path) {
  const [files, dependencies] = [{}, {}];
  const tops = readdirSync(path, { withFileTypes: true }).filter(({ name }) => name !== ".git" && name !== ".trees");
  const within = (folder) => readdirSync(join(path, folder), { recursive: true }).map((name) => join(folder, name));
  for (const name of tops.flatMap((top) => (top.isDirectory() ? within(top.name) : top.name))) {
    const stats = lstatSync(join(path, name));
    if (stats.isDirectory()) continue;
    // The one large file is blank, and is there to make the folder worth a layer.
    const content = stats.size > 1e6 ? stats.size : blobId(readFileSync(join(path, name)));
    (name.startsWith("node_modules/") ? dependencies : files)[name] = content;
  }
  return { files, dependencies };
}

const blobId = (bytes) => createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
