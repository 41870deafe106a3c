// A sandbox whose repository has many worktrees, in the states that status and sweep tell apart.

import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { archiverOf } from "./library.js";
import { sandbox } from "./sandbox.js";

const FUNCTIONS = `
tree() { git -C "$REPO" worktree add -q -b "$1" "$ROOT/trees/$1" "\${2:-origin/main}" --no-track; cd "$ROOT/trees/$1"; }
work() { echo "$RANDOM$1" >>"$1"; save; }
land() { (cd "$REPO"; "$@" >/dev/null; git diff --cached --quiet || git commit -qm landed; git push -q origin main); }
age() { find . -exec touch -h -d "$1 days ago" {} +; }
old() { GIT_COMMITTER_DATE=$(date -R -d "$2 days ago") tree "$1"; age "$2"; }
`;

export const DAY = 86_400_000;

/**
 * `script` and `sh` also have these functions: `tree NAME [START]` makes a worktree and enters it; `old NAME DAYS` one
 * that has been idle so long; `age DAYS` ages the files here; `work FILE` commits a change; and `land COMMAND` runs a
 * command in the main checkout and pushes the result.
 */
export function fleet(script = "") {
  const box = sandbox();
  const sh = (text, cwd) => box.sh(FUNCTIONS + text, cwd);
  const at = (name) => join(box.root, "trees", name);
  sh(script);
  return {
    ...box,
    sh,
    at,
    archiver: archiverOf(box),
    dirs: [box.repo],
    left: () => readdirSync(join(box.root, "trees")).filter((name) => !name.startsWith(".")),
    /** Starts a process that works in a worktree until the test ends. */
    occupy(name) {
      const child = spawn("sleep", ["600"], { cwd: at(name), stdio: "ignore" });
      onTestFinished(() => void child.kill());
    },
  };
}
