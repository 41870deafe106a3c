// Sees, and can fail, each call that this process makes to node:fs and each program that it starts.
// The product has no switch for this: it looks these functions up when it calls them.
import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const DESCRIPTIONS = { ENOSPC: "No space left on device", EIO: "Input/output error" };
const TWO_PATHS = ["rename", "link", "copyFile", "cp"];
const READ_ONLY = /^([lf]?stat|statfs|access|realpath|readlink|readFile|readdir|read|close|fsync|flock)$/;
const GIT_READ_ONLY = /^git (version|rev-parse|rev-list|cat-file|ls-files|ls-tree|for-each-ref|merge-base|diff-\w+)$/;
const { O_CREAT, O_TRUNC } = fs.constants;

/**
 * Calls `before({ name, path, to, changes })` ahead of each call, until the returned function is called. If it
 * answers ENOSPC or EIO, the call fails so. `name` is `rename` for `renameSync` too, and `git SUBCOMMAND` for git;
 * `path` is also given for a descriptor; `changes` is false only if the call is known to leave the disk as it is.
 * A call that went through gets `done` and `result`. Calls in worker threads are not seen.
 */
export function watchCalls(before) {
  const undo = [];
  const descriptors = new Map();
  let isInside = false;

  function replace(owner, key, wrap) {
    const real = owner[key];
    owner[key] = Object.assign(function (...args) {
      // Node builds some of these functions from others, and `before` may use them too.
      if (isInside) return real.apply(this, args);
      isInside = true;
      try {
        return wrap(real.bind(this), args);
      } finally {
        isInside = false;
      }
    }, real);
    undo.push(() => Object.assign(owner, { [key]: real }));
  }

  function describe(name, args) {
    const [first, second] = name === "symlink" ? [args[1]] : args;
    const path = typeof first === "number" ? (descriptors.get(first) ?? `descriptor ${first}`) : String(first);
    const creates = typeof second === "number" ? (second & (O_CREAT | O_TRUNC)) !== 0 : /[wa]/.test(second ?? "");
    const changes = name === "open" ? creates : !READ_ONLY.test(name);
    return { name, path, to: TWO_PATHS.includes(name) ? String(second) : undefined, changes };
  }

  function finish(call, args, result) {
    if (call.name === "open") descriptors.set(result, call.path);
    if (call.name === "close") descriptors.delete(args[0]);
    return Object.assign(call, { done: true, result }).result;
  }

  /** As the system does it: a failed close still frees its descriptor, and a failed write may have written a part. */
  function failure(call, args, code) {
    if (call.name === "close") fs.closeSync(args[0]);
    if (call.name === "write") fs.writeSync(args[0], args[1], args[2], args[3] >> 1, args[4]);
    const message = `${code}: ${DESCRIPTIONS[code].toLowerCase()}, ${call.name} '${call.path}'`;
    return Object.assign(new Error(message), { code, syscall: call.name, path: call.path });
  }

  const blocking = (name) => (real, args) => {
    const call = describe(name, args);
    const code = before(call);
    if (code) throw failure(call, args, code);
    return finish(call, args, real(...args));
  };

  const withCallback = (name) => (real, args) => {
    const done = args.pop();
    const call = describe(name, args);
    const code = before(call);
    if (code) return process.nextTick(done, failure(call, args, code));
    real(...args, (error, result, ...more) => done(error, error ? result : finish(call, args, result), ...more));
  };

  for (const key of Object.keys(fs).filter((each) => each.endsWith("Sync") && each !== "existsSync")) {
    if (typeof fs[key] !== "function") continue;
    const name = key.slice(0, -4);
    replace(fs, key, blocking(name));
    replace(fs, name, withCallback(name));
  }
  replace(fs.realpathSync, "native", blocking("realpath"));
  replace(childProcess, "spawn", (real, [program, args, options]) => {
    const word = args.find((arg, index) => !arg.startsWith("-") && !/^-[cC]$/.test(args[index - 1]));
    const name = program === "git" ? `git ${word}` : program;
    const path = descriptors.get(options.stdio?.[3]) ?? args.find((arg) => arg.startsWith("--git-dir="))?.slice(10);
    const call = { name, path: path ?? "", args, changes: !READ_ONLY.test(name) && !GIT_READ_ONLY.test(name) };
    const code = before(call);
    if (!code) return finish(call, args, real(program, args, options));
    return real("/bin/sh", ["-c", `echo 'fatal: ${DESCRIPTIONS[code]}' >&2; exit 128`], options);
  });

  syncBuiltinESMExports();
  return () => {
    for (const restore of undo.splice(0).reverse()) restore();
    syncBuiltinESMExports();
  };
}
