// A power cut keeps only what has been synced. These tests replay the calls of an archive on that rule.
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { watchCalls } from "./calls.js";
import { runWorkersInline } from "./inline-workers.js";
import { DEPENDENCIES, stage } from "./stage.js";

runWorkersInline(createRequire(import.meta.url));

/** The calls that change or sync the disk, each sync at the point where it had returned. */
async function record(operation) {
  const calls = [];
  let syncing = [];
  const stop = watchCalls((call) => {
    calls.push(...syncing.filter(({ done }) => done));
    syncing = syncing.filter(({ done }) => !done);
    if (call.name === "fsync") syncing.push(call);
    else if (call.changes) calls.push(call);
  });
  await operation().finally(stop);
  return calls.filter(({ done }) => done);
}

/** What a power cut after `calls` could take from `path`: its content, its name, or that of a folder above it. */
function atRisk(calls, path) {
  const [contents, names] = [new Set(), new Set()];
  for (const { name, path: subject, to, result } of calls) {
    if (name === "open") names.add(subject);
    if (name === "open" || name === "write") contents.add(subject);
    if (name === "mkdir")
      for (let made = subject; made.length >= (result ?? `${subject}/`).length; made = dirname(made)) names.add(made);
    if (to !== undefined) {
      names.add(to);
      contents[contents.has(subject) ? "add" : "delete"](to);
    }
    if (name === "fsync") {
      contents.delete(subject);
      for (const each of names) if (dirname(each) === subject) names.delete(each);
    }
  }
  const unnamed = [...names].filter((name) => `${path}/`.startsWith(`${name}/`));
  return [...(contents.has(path) ? [`content of ${path}`] : []), ...unnamed.map((name) => `name ${name}`)];
}

function upTo(calls, isIt) {
  const index = calls.findIndex(isIt);
  expect(index).toBeGreaterThan(0);
  return calls.slice(0, index);
}

/** Where the last rename of `calls` to a name like this went. */
function named(calls, pattern) {
  const to = calls.findLast((call) => pattern.test(call.to ?? ""))?.to;
  expect(to, `a file like ${pattern}`).toBeDefined();
  return to;
}

const SNAPSHOT = /\/workspaces\/.*\.age$/;
const LAYER = /\/shared\/.*\.age$/;
const JOURNAL = /\/journals\/.*\.json$/;
const FENCED = /\/\.ws-archive-[^/]*$/;
const LOCKED = /\/worktrees\/task\/locked$/;
const KEY = /\/identity\.txt$/;
const isDeletion = ({ name, path }) => /^(unlink|rmdir)$/.test(name) && /\/\.ws-archive-|\/trees\/task/.test(path);

async function recordArchive() {
  const box = stage();
  box.sh(DEPENDENCIES);
  return { ...box, calls: await record(() => box.archiver.archive({ path: box.ws })) };
}

describe("a first archive with a layer", () => {
  test("has key, layer, snapshot, ref, journal, lock and fence on disk before the first deletion", async () => {
    const { calls, repo } = await recordArchive();
    const earlier = upTo(calls, isDeletion);
    const needed = [KEY, LAYER, SNAPSHOT, JOURNAL, LOCKED, FENCED].map((pattern) => named(earlier, pattern));
    expect(needed.flatMap((path) => atRisk(earlier, path))).toEqual([]);

    const [ref] = readdirSync(join(repo, ".git/refs/ws-archive"));
    const afterRef = earlier.slice(upTo(earlier, ({ name }) => name === "git update-ref").length);
    const refFiles = ["refs", "refs/ws-archive", `refs/ws-archive/${ref}`].map((at) => join(repo, ".git", at));
    expect(afterRef.filter(({ name }) => name === "fsync").map(({ path }) => path)).toEqual(
      expect.arrayContaining(refFiles),
    );

    // The check can fail: leave out the last sync of any of them, or of its folder, and it does.
    for (const path of needed) {
      const without = (synced) => earlier.filter((call) => call.name !== "fsync" || call.path !== synced);
      expect(atRisk(without(dirname(path)), path), path).not.toEqual([]);
      const source = earlier.findLast(({ to }) => to === path).path;
      if (!FENCED.test(path)) expect(atRisk(without(source), path), path).not.toEqual([]);
    }
  });

  test("takes each step only when what it rests on is on disk", async () => {
    const { calls, ws } = await recordArchive();
    const steps = [
      [({ to }) => SNAPSHOT.test(to), [KEY, LAYER, JOURNAL]],
      [({ to }) => LOCKED.test(to), [JOURNAL]],
      [({ to }) => FENCED.test(to), [SNAPSHOT, JOURNAL, LOCKED]],
    ];
    for (const [isStep, patterns] of steps) {
      const earlier = upTo(calls, isStep);
      expect(patterns.flatMap((pattern) => atRisk(earlier, named(earlier, pattern)))).toEqual([]);
    }
    // The journal that says "releasing" comes between the fence and the first deletion.
    const fenced = upTo(calls, isDeletion).slice(upTo(calls, ({ to }) => FENCED.test(to)).length);
    expect(fenced.filter(({ to }) => JOURNAL.test(to))).toHaveLength(1);
    // The journal goes only when the removal cannot come undone.
    const removal = upTo(calls, ({ name, path }) => name === "unlink" && JOURNAL.test(path));
    expect(removal.slice(removal.findLastIndex(isDeletion))).toContainEqual(
      expect.objectContaining({ name: "fsync", path: dirname(ws) }),
    );
  });
});

test("a restore has its journal on disk before it makes or moves anything", async () => {
  const { archiver, ws } = stage();
  await archiver.archive({ path: ws });
  const calls = await record(() => archiver.unarchive({ workspace: ws }));
  for (const isStep of [({ path }) => /ws-(archive|restore)-/.test(path), ({ to }) => to === ws]) {
    const earlier = upTo(calls, isStep);
    expect(atRisk(earlier, named(earlier, JOURNAL))).toEqual([]);
  }
});
