import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { expect } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { sandbox } from "../support/sandbox.js";

const version = /\d+\.\d+/.exec(execFileSync("git", ["version"], { encoding: "utf8" }))[0];

/** Whether git lacks reftable migration and relative worktree paths. */
export const hasOldGit = version.localeCompare("2.48", "en", { numeric: true }) < 0;

const FUNCTIONS = `
# Two commits on "task" and one on "main" that all change app.txt.
clash() { echo mine >app.txt; save mine; echo later >>notes.txt; save later; (cd "$REPO"; echo yours >app.txt; save yours); }
# Runs a command that must stop halfway.
stops() { if "$@" >/dev/null 2>&1; then echo "did not stop: $*"; exit 1; fi; }
settle() { echo settled >app.txt; git add app.txt; }
# Drops the named branches, and every object that no ref reaches.
sweep() {
  for name in "$@"; do git -C "$REPO" update-ref -d "refs/heads/$name"; done
  git -C "$REPO" worktree prune; git -C "$REPO" reflog expire --expire=now --all; git -C "$REPO" gc -q --prune=now
}
clone_again() { cd "$ROOT"; rm -rf "$REPO"; git clone -q "$@" "file://$REMOTE" "$REPO"; }
# Starts over with another kind of repository.
start_with() { rm -rf "$WS"; clone_again "$@"; git -C "$REPO" worktree add -q -b task "$WS"; cd "$WS"; }
`;

/** A sandbox whose shell has the functions above, and the steps of a round trip. */
export function gitSandbox() {
  const box = sandbox();
  const sh = (script, cwd) => box.sh(FUNCTIONS + script, cwd);

  function archive(...flags) {
    const result = box.json("ws-archive", [box.ws, ...flags]);
    expect(existsSync(box.ws)).toBe(flags.includes("--keep"));
    return result;
  }

  const unarchive = (...flags) => box.json("ws-unarchive", [box.ws, ...flags]);

  /** Archives, runs `meanwhile`, restores, and expects the same workspace, `carryOn` to pass, and a sound repository. */
  function roundTrip(meanwhile = "", { flags = [], at = box.ws, repo = box.repo, carryOn = "", ...options } = {}) {
    const before = fingerprint(box.ws, options);
    archive();
    sh(meanwhile);
    const result = unarchive(...flags, ...(at === box.ws ? [] : ["--to", at]));
    expect(fingerprint(at, options)).toEqual(before);
    // Git's own gc drops what only a state file names, so the work goes on first.
    sh(carryOn, at);
    expectSound(repo);
    return result;
  }

  function expectSound(repo = box.repo) {
    expect(sh(`find . -name '*ws-archive-*' -o -name '*.lock' -o -name '*.keep' -o -name 'tmp_*'`, repo)).toBe("");
    sh("git fsck --no-progress --no-dangling; git gc -q --prune=now; git fsck --no-progress --no-dangling", repo);
  }

  /** Runs a command that must be refused, and returns what it said. */
  function refused(command, ...flags) {
    const { status, stdout, stderr } = box.run(command, [box.ws, ...flags, "--json"]);
    expect(status).not.toBe(0);
    return stdout + stderr;
  }

  return { ...box, sh, archive, unarchive, roundTrip, expectSound, refused };
}

/** The codes of the notices anywhere in a result. */
export function codes(result) {
  return [result, ...(Array.isArray(result) ? result : (result.results ?? []))]
    .flatMap((each) => each.notices ?? [])
    .map((notice) => notice.code);
}
