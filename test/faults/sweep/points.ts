// Names the calls of a run. Git calls overlap, so a call's number can vary between runs; its name and the count of
// that name so far do not.
import { createHash } from "node:crypto";
import { watchCalls } from "../calls.js";

/** Takes out of a path or a text what differs from run to run: the root, random names, digests, times and inodes. */
export function normaliser(root) {
  const lockOf = (name) => createHash("sha256").update(`path ${root}/trees/${name}`).digest("hex").slice(0, 32);
  const locks = ["task", "second", "other"].map((name) => [lockOf(name), `path-${name}`]);
  return (text) =>
    locks
      .reduce((result, [digest, name]) => result.replaceAll(digest, name), text.replaceAll(root, ""))
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z|(\d+-)?\d{19}|\d{10} [+-]\d{4}|(?<="order":)\d+/g, "TIME")
      .replace(
        /(?<![0-9a-z])([0-9a-f]{4}-[0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{8}|[0-9a-f]{32}|[0-9a-f]{64})(?![0-9a-z])/g,
        "*",
      )
      .replace(/(tmp_[a-z]+_)\w{6}/g, "$1*")
      .replace(/pack-[0-9a-f]{40}/g, "pack-*");
}

/**
 * As `watchCalls`, and `before` also gets the call's point, such as `unlink /store/locks/* #2`. What is read in /proc
 * depends on the machine's processes, so there each kind of call is one point.
 */
export function watchPoints(root, before) {
  const normalise = normaliser(root);
  const counts = new Map();
  return watchCalls((call) => {
    // Loading an addon is the work of Node and of its loader, which reads ldd. It happens once in a process.
    if (call.path.includes("/node_modules/@") || call.path.endsWith("/ldd")) return undefined;
    const isOfProcess = /^\/proc\/\d/.test(call.path);
    const label = `${call.name} ${isOfProcess ? "/proc/PID" : normalise(call.path)}`.trim();
    const count = (counts.get(label) ?? 0) + 1;
    counts.set(label, count);
    return isOfProcess && count > 1 ? undefined : before(`${label} #${count}`, call);
  });
}
