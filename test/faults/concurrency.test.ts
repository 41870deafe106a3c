// Many operations at once, as processes and as calls in one process.
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { findLitter } from "./litter.js";
import { command, DEPENDENCIES, stage, waitUntil } from "./stage.js";

const CALLERS = {
  processes: (box) => {
    async function run(name, path) {
      const { status, stderr, result } = await command(box, name, [path]);
      expect(status, stderr).toBe(0);
      return result;
    }
    return { archive: (path) => run("ws-archive", path), unarchive: (path) => run("ws-unarchive", path) };
  },
  "calls in one process": ({ archiver }) => ({
    archive: (path) => archiver.archive({ path }),
    unarchive: (workspace) => archiver.unarchive({ workspace }),
  }),
};

/** Waits for all, so that none outlives a failing test. */
async function all(promises) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

const statuses = (results) => results.map(({ status }) => status).sort();
const keysMade = (results) => results.flatMap(({ notices }) => notices).filter(({ code }) => code === "key-created");

/** More checkouts beside the first, each made by `make` with its name in $NAME. */
function addCheckouts({ root, sh }, make, names = ["b", "c", "d"]) {
  for (const name of names) sh(`NAME=${name}; cd "$REPO"; ${make}; cd ../trees/$NAME; echo $NAME >own; save; mess`);
  return names.map((name) => join(root, "trees", name));
}

describe.each(Object.entries(CALLERS))("%s", (_, callerOf) => {
  test("on one workspace make one key, one snapshot and one restore", async () => {
    const box = stage();
    const { archive, unarchive } = callerOf(box);
    const work = fingerprint(box.ws);
    const paths = Array(5).fill(box.ws);
    const archived = await all(paths.map(archive));
    expect(statuses(archived)).toEqual([...Array(4).fill("already-archived"), "archived"]);
    expect([keysMade(archived).length, box.snapshots().length]).toEqual([1, 1]);
    expect(statuses(await all(paths.map(unarchive)))).toEqual([...Array(4).fill("already-restored"), "restored"]);
    box.expectWhole(work);
  });

  test("that archive and restore one workspace against each other lose nothing", async () => {
    const box = stage();
    const { archive, unarchive } = callerOf(box);
    const work = fingerprint(box.ws);
    await archive(box.ws);
    await all([unarchive, archive, unarchive, archive, unarchive, archive].map((operation) => operation(box.ws)));
    await unarchive(box.ws);
    box.expectWhole(work);
  });

  test.each([
    ["worktrees of one repository", "git worktree add -q ../trees/$NAME"],
    ["worktrees that share layers", `git worktree add -q ../trees/$NAME; (cd ../trees/$NAME; ${DEPENDENCIES})`],
    ["clones in one store", "git clone -q . ../trees/$NAME"],
  ])("on %s, in a first run, make one key that opens all", async (_, make) => {
    const box = stage();
    const { archive, unarchive } = callerOf(box);
    const paths = [box.ws, ...addCheckouts(box, make)];
    const work = paths.map((path) => fingerprint(path));
    expect(keysMade(await all(paths.map(archive)))).toHaveLength(1);
    expect(paths.filter(existsSync)).toEqual([]);
    box.sh(
      'cd "$REPO"; git branch -qD task b c d 2>/dev/null || true; git reflog expire --expire=now --all; git prune',
    );
    await all(paths.map(unarchive));
    for (const [index, path] of paths.entries()) box.expectWhole(work[index], path);
  });
});

describe.skipIf(process.platform !== "linux")("deleting from the store", () => {
  /** Starts a command, and returns once it waits for the store's lock. */
  function startWaiting(box, args) {
    const running = command(box, "ws-archive", args);
    const waiting = new RegExp(`-> FLOCK .*:${statSync(box.store).ino} `);
    waitUntil(() => waiting.test(readFileSync("/proc/locks", "utf8")));
    return running;
  }

  test.each(["capture", "verify", "remove"])(
    "waits for an archive at %s, and leaves the layer that it reuses",
    async (moment) => {
      const box = stage();
      const [other] = addCheckouts(box, `git worktree add -q ../trees/b; (cd ../trees/b; ${DEPENDENCIES})`, ["b"]);
      await box.archiver.archive({ path: other, workspaceId: "other" });
      box.sh(DEPENDENCIES);
      const work = fingerprint(box.ws);
      const running = [];
      await box.at(moment, "archive", { path: box.ws }, () =>
        running.push(startWaiting(box, ["forget", "other", "--yes"])),
      );
      expect(await running[0]).toMatchObject({
        status: 0,
        result: { snapshots: [{ workspaceId: "other" }], layers: [] },
      });
      await box.archiver.unarchive({ workspace: box.ws });
      box.expectWhole(work);
    },
  );

  test("waits for a restore of the snapshot that it deletes", async () => {
    const box = stage();
    box.sh(DEPENDENCIES);
    const work = fingerprint(box.ws);
    await box.archiver.archive({ path: box.ws, workspaceId: "task" });
    const running = [];
    await box.at("restore", "unarchive", { workspace: "task" }, () =>
      running.push(startWaiting(box, ["forget", "task", "--yes"])),
    );
    expect(await running[0]).toMatchObject({ status: 0 });
    expect(box.snapshots()).toEqual([]);
    box.expectWhole(work);
  });

  test("by prune, all through archives and restores, loses nothing", async () => {
    const box = stage();
    box.sh(DEPENDENCIES);
    const paths = [
      box.ws,
      ...addCheckouts(box, `git worktree add -q ../trees/b; (cd ../trees/b; ${DEPENDENCIES})`, ["b"]),
    ];
    let isBusy = true;
    async function cycle(path) {
      for (let round = 0; round < 3; round++) {
        box.sh(`echo ${round} ${path} >node_modules/round`, path);
        const work = fingerprint(path);
        await box.archiver.archive({ path });
        await box.archiver.unarchive({ workspace: path });
        expect(fingerprint(path)).toEqual(work);
      }
    }
    async function pruneAllTheWhile() {
      while (isBusy) await box.archiver.prune({ keepLast: 0 }).then(() => nextTurn());
    }
    const cycles = all(paths.map(cycle)).finally(() => {
      isBusy = false;
    });
    await all([cycles, pruneAllTheWhile()]);
    await box.archiver.prune({ keepLast: 0 });
    expect([box.snapshots(), box.sh('ls "$ROOT/store/shared"'), findLitter(box)]).toEqual([[], "", []]);
  });
});
