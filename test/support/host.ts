// A sandbox as a host program meets it.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { createArchiver } from "../../src/index.js";
import { PROJECT, sandbox } from "./sandbox.js";

export const ID = "a1b2c3d4e5";

/** A sandbox with an `archiver`, and `node` to run a program there that loads the built package by its name. */
export function hostSandbox() {
  const box = sandbox();
  mkdirSync(join(box.root, "node_modules"));
  symlinkSync(PROJECT, join(box.root, "node_modules/ws-archive"));

  function node(source, name = "host.mjs") {
    writeFileSync(join(box.root, name), source);
    const { status, stdout, stderr } = spawnSync(process.execPath, [name], {
      cwd: box.root,
      env: box.env,
      encoding: "utf8",
    });
    return { status, stdout, stderr };
  }

  /** A second checkout, of a repository of its own. */
  function addProject(name) {
    box.sh(
      `git clone -q "$REMOTE" ${name}; git -C ${name} worktree add -q -b task "$ROOT/trees/${name}"; cd trees/${name}; mess`,
      box.root,
    );
    return { path: join(box.root, "trees", name), projectPath: join(box.root, name), projectName: name };
  }

  const archiver = createArchiver({ store: box.store, identity: box.identity, config: false });
  return { ...box, archiver, node, addProject };
}

/** Starts a process that only has its working folder there. Returns a function that ends it. */
export async function idleIn(cwd, program = "sleep") {
  const child = spawn(program, ["600"], { cwd, stdio: "ignore" });
  const exited = once(child, "exit");
  const stop = () => child.kill() && exited;
  onTestFinished(stop);
  await once(child, "spawn");
  return stop;
}
