import { spawnSync } from "node:child_process";
import { chmodSync, closeSync, mkdirSync, openSync, statSync, symlinkSync, writeSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { createArchiver } from "../../src/index.js";
import { PROJECT, sandbox } from "./sandbox.js";

export const COMMAND = join(PROJECT, "bin/ws-archive.cjs");

/** A sandbox with an archiver. `keep` takes a snapshot as workspace "w", and `alone` runs a command with no git. */
export function browsing() {
  const box = sandbox();
  const archiver = createArchiver({ store: box.store, identity: box.identity, config: false });
  const bin = join(box.root, "bin");
  mkdirSync(bin);
  symlinkSync(box.sh("command -v flock || command -v true"), join(bin, "flock"));
  const temporary = join(box.root, "tmp");
  mkdirSync(temporary);

  const keep = (options = {}) => archiver.archive({ path: box.ws, workspaceId: "w", keep: true, ...options });
  const alone = (...args) => box.run("ws-archive", args, { env: { PATH: bin, TMPDIR: temporary } });
  const text = async (file, options = {}) => String((await archiver.cat({ workspace: "w", file, ...options })).content);

  /** What a command prints on a terminal. */
  function onTerminal(args, env = {}) {
    const line = [process.execPath, COMMAND, ...args].map((word) => `'${word}'`).join(" ");
    const done = spawnSync("script", ["-qec", line, "/dev/null"], { env: { ...box.env, TERM: "dumb", ...env } });
    expect(done.status).toBe(0);
    return String(done.stdout).replaceAll("\r\n", "\n");
  }
  return { ...box, archiver, temporary, keep, alone, text, onTerminal };
}

/** Overwrites a few bytes at a share of the file's length. */
export function damage(file, share = 0.5) {
  chmodSync(file, 0o600);
  const fd = openSync(file, "r+");
  writeSync(fd, "XXXXXXXX", Math.floor(statSync(file).size * share));
  closeSync(fd);
}

export const LAYERED =
  "mkdir node_modules; head -c 17M /dev/urandom >node_modules/big.node; echo needle >node_modules/dep.js";

export const WITH_SUBMODULE = `
  git init -q "$ROOT/sub"; (cd "$ROOT/sub"; echo one >s.txt; save 'Start the library')
  git submodule add -q "$ROOT/sub" sub; save 'Add the library'`;

export const SHA256_WORKTREE = `
  cd "$ROOT"; rm -rf "$REPO" "$WS"; git init -q --object-format=sha256 "$REPO"; cd "$REPO"
  echo app >app.txt; echo notes >notes.txt; save start; git worktree add -q -b task "$WS"; cd "$WS"`;
