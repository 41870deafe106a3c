// A throwaway repository with a worktree, and the built commands aimed at a store of their own.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";

export const PROJECT = resolve(import.meta.dirname, "../..");

/** A folder that is removed when the test ends. */
export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "ws-test-")));
  onTestFinished(() => {
    spawnSync("sh", ["-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', folder]);
  });
  return folder;
}

const FUNCTIONS = `
set -euo pipefail
save() { git add -A && git commit -qm "\${1:-work}"; }
mess() {
  echo 'staged line' >>app.txt; git add app.txt; echo 'unstaged line' >>app.txt
  echo 'a plan' >plan.md; echo 'PASSWORD=swordfish' >.env
  mkdir -p .xum/user-attachments/1; head -c 40000 /dev/urandom >.xum/user-attachments/1/photo.png
}
`;

const SET_UP = `
git init -q "$REPO"; cd "$REPO"; mkdir lib
echo app >app.txt; echo notes >notes.txt; echo code >lib/code.js
printf '%s\\n' node_modules/ build/ .env '*.log' >.gitignore
save start; git clone -q --bare . "$REMOTE"; git remote add origin "$REMOTE"; git fetch -q; git remote set-head origin main
echo /.xum/ >>.git/info/exclude; git worktree add -q -b task "$WS"
`;

/**
 * `ws` is a clean worktree on branch "task" of `repo`, whose remote is `remote`.
 * `sh` runs bash in `ws` (or in `root` when that is gone) with $ROOT, $REPO, $REMOTE and $WS, and the functions
 * `save` (commit everything) and `mess` (staged, unstaged, untracked, ignored and attached work).
 */
export function sandbox() {
  const root = scratch();
  const paths = {
    root,
    home: join(root, "home"),
    repo: join(root, "repo"),
    remote: join(root, "remote.git"),
    ws: join(root, "trees/task"),
    store: join(root, "store"),
    identity: join(root, "keys/identity.txt"),
  };
  mkdirSync(paths.home);
  cpSync(join(process.env.HOME, ".gitconfig"), join(paths.home, ".gitconfig"));
  const env = {
    ...process.env,
    ...{ HOME: paths.home, ROOT: root, REPO: paths.repo, REMOTE: paths.remote, WS: paths.ws },
    ...{ WS_ARCHIVE_STORE: paths.store, WS_ARCHIVE_IDENTITY: paths.identity },
  };

  function sh(script, cwd = existsSync(paths.ws) ? paths.ws : root) {
    const done = spawnSync("bash", ["-c", FUNCTIONS + script], { cwd, env, encoding: "utf8", maxBuffer: 1 << 28 });
    if (done.status !== 0) throw new Error(`${script}\nexited with ${done.status}: ${done.stdout}${done.stderr}`);
    return done.stdout.trim();
  }

  /** Runs `ws-archive` or `ws-unarchive`: `{ status, stdout, stderr }`. */
  function run(command, args, options = {}) {
    const all = { cwd: root, encoding: "utf8", maxBuffer: 1 << 28, ...options, env: { ...env, ...options.env } };
    return spawnSync(process.execPath, [join(PROJECT, "bin", `${command}.cjs`), ...args], all);
  }

  /** Runs a command that must succeed, and returns its JSON. */
  function json(command, args) {
    const { status, stdout, stderr } = run(command, [...args, "--json"]);
    if (status !== 0) throw new Error(`${command} ${args.join(" ")} exited with ${status}: ${stdout}${stderr}`);
    return JSON.parse(stdout);
  }

  /** The snapshot files in the store. */
  function snapshots() {
    const folder = join(paths.store, "workspaces");
    const names = existsSync(folder) ? readdirSync(folder, { recursive: true }) : [];
    return names
      .filter((name) => name.endsWith(".tar.zst.age"))
      .map((name) => join(folder, name))
      .sort();
  }

  sh(SET_UP);
  return { ...paths, env, sh, run, json, snapshots };
}
