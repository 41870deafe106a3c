// A repository, a worktree with every kind of work in it, and the places for a store and a key. It is kept small,
// because each file adds fault points that are like those of the others.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { fingerprint } from "../../support/fingerprint.js";
import { snapshotsHeldBy } from "../../support/refs.js";
import { findLitter } from "../litter.js";
import { clearTree } from "./disk.js";

const SET_UP = `
git init -q --template= repo; cd repo
echo app >app.txt; printf '.env\\nnode_modules/\\n' >.gitignore; git add .; git commit -qm start
git config remote.origin.url nowhere; git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
git update-ref refs/remotes/origin/main HEAD
git worktree add -q --track -b task ../trees/task origin/main; cd ../trees/task
echo committed >>app.txt; git commit -qam work
echo staged >>app.txt; git add app.txt; echo unstaged >>app.txt
echo PASSWORD=swordfish >.env; mkdir notes; ln .env notes/same; ln -s ../app.txt notes/link
`;

export function createWorld(library, root) {
  const where = { store: `${root}/store`, identity: `${root}/keys/identity.txt`, config: false };
  let work = [];
  const world = {
    ...{ root, where, store: where.store, repo: `${root}/repo`, ws: `${root}/trees/task` },
    roots: [`${root}/trees/task`],
    /** The codes of the notices of an operation that went through in spite of its fault. */
    told: [],
    archiver: library.createArchiver(where),
    sh: (script) => execFileSync("sh", ["-ec", script], { cwd: root, stdio: "pipe", encoding: "utf8" }),

    run(operation) {
      const [action, options] = operation(world);
      return world.archiver[action](options);
    },

    /** Takes the checkouts as they are now for the work that must not be lost. */
    rememberWork() {
      world.sh("find trees repo/.git/worktrees -exec touch -h -t 202001010000 {} +");
      work = world.roots.map((path) => fingerprint(path));
    },

    requireWork() {
      assert.deepEqual(
        world.roots.map((path) => existsSync(path) && fingerprint(path)),
        work,
      );
      world.requireTidy();
    },

    requireTidy() {
      assert.deepEqual(findLitter(world), [], "litter");
      // Each snapshot here rests on a commit of the remote's, which a ref must hold.
      const names = (folder) => (existsSync(folder) ? readdirSync(folder, { recursive: true }) : []);
      const snapshots = names(`${world.store}/workspaces`).flatMap((name) => /([^/]+)\.tar/.exec(name)?.[1] ?? []);
      const held = names(`${world.repo}/.git/refs/ws-archive`).flatMap((name) => snapshotsHeldBy(world.store, name));
      assert.deepEqual(held.sort(), snapshots.sort(), "refs of snapshots");
    },
  };
  clearTree(root);
  world.sh(SET_UP);
  world.rememberWork();
  return world;
}
