// A sandbox with an archiver in this process, and a way to act at an exact moment of an operation.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { PROJECT, sandbox } from "../support/sandbox.js";
import { watchCalls } from "./calls.js";
import { findLitter } from "./litter.js";

/** In order. `fence` is just before the checkout is renamed, and `recheck` just after. */
export const BEFORE_REMOVAL = ["scan", "capture", "verify", "fence", "recheck"];
/** The objects are added at `attach`, while the files are written, and `place` is just before the rename into place. */
export const OF_RESTORE = ["restore", "attach", "register", "place"];

/** Shell lines that give a worktree enough dependencies for a layer. */
export const DEPENDENCIES = "mkdir node_modules; truncate -s 16M node_modules/blank; echo library >node_modules/lib.js";

// As it is built, which loads in a moment.
const { createArchiver } = createRequire(import.meta.url)("../../dist/index.cjs");

export function stage() {
  const box = sandbox();
  const { ws, store, identity } = box;
  const archiver = createArchiver({ store, identity, config: false });
  box.sh("mess");

  /** The checkout, under its hidden name if it has one. */
  function place() {
    const hidden = readdirSync(dirname(ws)).find((name) => name.startsWith(".ws-"));
    return hidden ? join(dirname(ws), hidden) : ws;
  }

  /** Runs an operation, and `act(moment)` as each moment comes. It fails if `act` does. */
  async function during(action, options, act) {
    const failures = [];
    let [last, isFenced] = ["", false];
    function reach(moment) {
      if (moment === last) return;
      last = moment;
      try {
        act(moment);
      } catch (error) {
        failures.push(error);
      }
    }
    const stop = watchCalls(({ name, path, to }) => {
      if (isFenced) reach("recheck");
      isFenced = name === "rename" && path === ws;
      if (isFenced) reach("fence");
      if (name === "git index-pack") reach("attach");
      if (name === "rename" && /\/worktrees\/[^/]+$/.test(to)) reach("register");
      if (name === "rename" && to === ws && action === "unarchive") reach("place");
    });
    const isStart = ({ files, bytes }) => files + bytes === 0;
    try {
      return await archiver[action]({ ...options, onProgress: (now) => isStart(now) && reach(now.phase) });
    } finally {
      stop();
      expect(failures).toEqual([]);
    }
  }

  /** Runs an operation, and `act` the first time that `moment` comes, which it must. */
  async function at(moment, action, options, act) {
    let hasCome = false;
    try {
      return await during(action, options, (now) => {
        if (now !== moment || hasCome) return;
        hasCome = true;
        act();
      });
    } finally {
      expect(hasCome, `the moment ${moment}`).toBe(true);
    }
  }

  function expectWhole(work, path = ws) {
    expect(existsSync(path) && fingerprint(path)).toEqual(work);
    expect(findLitter(box)).toEqual([]);
  }

  return { ...box, archiver, place, during, at, expectWhole };
}

/** Holds this thread, and with it the operation under test, until another process has got somewhere. */
export function waitUntil(isThere) {
  const deadline = Date.now() + 120_000;
  while (!isThere()) {
    if (Date.now() > deadline) throw new Error(`it never came true: ${isThere}`);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  }
}

/** Starts one of the commands. The promise gives its exit status or signal, and its JSON. */
export async function command({ env, root }, name, args, nodeOptions = []) {
  const words = [...nodeOptions, join(PROJECT, "bin", `${name}.cjs`), ...args, "--json"];
  const child = spawn(process.execPath, words, { cwd: root, env });
  const [stdout, stderr, [status, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  const output = stdout ? JSON.parse(stdout) : {};
  return { status: status ?? signal, stderr, result: output.results?.[0] ?? output };
}

/** Options for Node that make a command send itself `signal` before its first `call` on a path like `pattern`. */
export function signalAt({ root }, signal, call, pattern) {
  const file = join(root, "signal.cjs");
  const source = `
const fs = require("node:fs");
const real = fs.${call};
fs.${call} = (...args) => {
  if (${pattern}.test(args[0])) {
    fs.${call} = real;
    process.kill(process.pid, "${signal}");
  }
  return real(...args);
};`;
  writeFileSync(file, source);
  return ["--require", file];
}
