// Permissions do not bind root, so under root these run the commands as another user.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { isRoot } from "./programs.js";
import { PROJECT } from "./sandbox.js";

export const NOBODY = 65534;
const PARTS = ["bin", "dist", "node_modules/@napi-rs", "node_modules/ignore"];

/**
 * Gives the whole sandbox to an ordinary user, and returns a `run` for that user. What is made afterwards is root's.
 * The user gets a copy of the commands, because the project may lie in a folder that is closed to others.
 */
export function asOrdinaryUser(box) {
  if (!isRoot) return box.run;
  const tool = join(box.root, "tool");
  const user = { uid: NOBODY, gid: NOBODY };
  for (const part of PARTS.filter((each) => existsSync(join(PROJECT, each)))) {
    cpSync(join(PROJECT, part), join(tool, part), { recursive: true });
  }
  const node = spawnSync(process.execPath, ["-v"], user).status === 0 ? process.execPath : join(tool, "node");
  if (node !== process.execPath) cpSync(process.execPath, node);
  execFileSync("chown", ["-hR", `${NOBODY}:${NOBODY}`, box.root]);
  const options = { ...user, cwd: box.root, env: box.env, encoding: "utf8" };
  return (command, args, more) =>
    spawnSync(node, [join(tool, "bin", `${command}.cjs`), ...args], { ...options, ...more });
}

/** Whether a shell command works here: for `test.skipIf`, where a test needs a right that not every user has. */
export function works(script) {
  const wrapped = `cd "$(mktemp -d)" && { (${script}); status=$?; rm -rf "$PWD"; exit $status; }`;
  return spawnSync("bash", ["-c", wrapped]).status === 0;
}

/** A `run` whose command sees the mounts that `script` makes. They exist for that command alone. */
export function withMounts(box, script) {
  return (command, args) => {
    const line = [process.execPath, join(PROJECT, "bin", `${command}.cjs`), ...args];
    const options = { cwd: box.root, env: box.env, encoding: "utf8" };
    return spawnSync("unshare", ["-rm", "bash", "-ec", `${script}; exec "$@"`, "bash", ...line], options);
  };
}

export const canMount = works("unshare -rm mount -t tmpfs none .");
