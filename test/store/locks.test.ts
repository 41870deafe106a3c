import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { withExclusiveStore, withSharedStore } from "../../src/store/locks.js";
import { scratch } from "../support/sandbox.js";

test("a long wait for the store says which process holds it, and not one that only waits too", async () => {
  const store = scratch();
  const holder = spawn("bash", ["-c", 'exec 3<"$0"; flock 3; echo held; exec cat', store]);
  await once(holder.stdout, "data");
  const said = [];
  function onProgress({ phase, waitingFor }) {
    said.push([phase, waitingFor]);
    if (said.length === 2) holder.stdin.end();
  }
  await Promise.all([withSharedStore, withExclusiveStore].map((lock) => lock({ store, onProgress }, async () => {})));
  const expected = ["wait", `process ${holder.pid} (cat) to finish with the store`];
  expect(said).toEqual([expected, expected]);
});
