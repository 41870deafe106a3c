import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findLitter } from "../faults/litter.js";
import { command, DEPENDENCIES, signalAt, stage } from "../faults/stage.js";
import { fingerprint } from "../support/fingerprint.js";

const NAMES = [
  "git",
  "locking",
  "writers",
  "addons",
  "interrupted",
  "leftovers",
  "strays",
  "snapshots",
  "layers",
  "key",
  "store",
  "space",
  "hooks",
];

/** The findings of one subject that are not `ok`. */
async function findings({ archiver }, subject, options) {
  const { checks } = await archiver.doctor(options);
  return checks.filter(({ name, status }) => name === subject && status !== "ok");
}

async function killed(box, name, call, pattern) {
  const { status } = await command(box, name, [box.ws], signalAt(box, "SIGKILL", call, pattern));
  expect(status).toBe("SIGKILL");
}

test("before the first archive it reports each subject, and makes neither key nor store", () => {
  const { identity, json, run, store } = stage();
  const { checks } = json("ws-archive", ["doctor", "--fix"]);
  expect(checks.map(({ name }) => name)).toEqual(NAMES);
  expect(run("ws-archive", ["doctor"]).stdout).toMatch(/^ok +git +git \d+\.\d+/);
  expect([store, identity].filter(existsSync)).toEqual([]);
});

test("it clears what a killed fetch left in the repository", async () => {
  const box = stage();
  box.sh("git commit -q --allow-empty -m own");
  await box.archiver.archive({ path: box.ws });
  box.sh("git branch -qD task", box.repo);
  const kill = signalAt(box, "SIGKILL", "renameSync", /ws-archive-fetch-objects.*\.idx/);
  expect((await command(box, "ws-archive", ["fetch", box.ws, "--branch", "rescued"], kill)).status).toBe("SIGKILL");
  expect(await findings(box, "leftovers")).toMatchObject([{ status: "warning" }]);
  expect(await findings(box, "leftovers", { fix: true })).toMatchObject([{ status: "fixed" }]);
  expect(findLitter(box)).toEqual([]);
  expect(await findings(box, "leftovers")).toEqual([]);
});

test("a missing git is a problem, and the other checks still run", () => {
  const { home, run } = stage();
  const { status, stdout } = run("ws-archive", ["doctor"], { env: { PATH: home } });
  expect(status).toBe(1);
  expect(stdout).toMatch(/^problem +git +git was not found.*\n +hint: install git[\s\S]* space /);
});

test("it warns of a key with no backup or a loose mode, and finds one that is wrong or gone", async () => {
  const box = stage();
  const { archiver, identity, root, sh, ws } = box;
  await archiver.archive({ path: ws });
  expect(await findings(box, "key")).toMatchObject([
    { status: "warning", message: expect.stringMatching(/no backup/) },
  ]);
  box.json("ws-archive", ["key", "export", join(root, "backup")]);
  expect(await findings(box, "key")).toEqual([]);
  sh(`chmod 644 "${identity}"`);
  expect(await findings(box, "key")).toMatchObject([{ hint: expect.stringContaining("chmod 600") }]);
  sh(`rm "${identity}"`);
  expect(await findings(box, "key")).toMatchObject([
    { status: "problem", message: expect.stringMatching(/no key at/) },
  ]);
  box.json("ws-archive", [box.repo, "--keep", "--store", join(root, "second")]);
  expect(await findings(box, "key")).toMatchObject([
    { status: "problem", message: expect.stringMatching(/another key/) },
  ]);
});

test("a store that is a file, and a missing layer, are problems", async () => {
  const box = stage();
  box.sh(`${DEPENDENCIES}; touch "$ROOT/store"`);
  expect(await findings(box, "store")).toMatchObject([{ status: "problem", paths: [box.store] }]);
  box.sh('rm "$ROOT/store"');
  await box.archiver.archive({ path: box.ws });
  box.sh('rm "$ROOT"/store/shared/*');
  expect(await findings(box, "layers")).toMatchObject([
    { status: "problem", message: expect.stringMatching(/layers/) },
  ]);
});

test.each([
  ["undid the archive", "ws-archive", "renameSync", /\/trees\/task$/, true],
  ["finished the archive", "ws-archive", "unlinkSync", /\.ws-archive-.*plan\.md$/, false],
  ["undid the restore", "ws-unarchive", "renameSync", /\.ws-restore-[^/]*$/, false],
  ["finished the restore", "ws-unarchive", "unlinkSync", /\/worktrees\/task\/locked$/, true],
])("after a kill it only reports, and with --fix it %s", async (outcome, name, call, pattern, isThere) => {
  const box = stage();
  const work = fingerprint(box.ws);
  if (name === "ws-unarchive") await box.archiver.archive({ path: box.ws });
  await killed(box, name, call, pattern);
  const litter = findLitter(box);
  expect(await findings(box, "interrupted")).toMatchObject([{ status: "problem", paths: [box.ws] }]);
  expect(findLitter(box)).toEqual(litter);

  const { checks, status } = await box.archiver.doctor({ fix: true });
  expect(status).not.toBe("problem");
  expect(checks).toContainEqual(expect.objectContaining({ status: "fixed", message: `${outcome} of ${box.ws}` }));
  expect([existsSync(box.ws), findLitter(box)]).toEqual([isThere, []]);
  await box.archiver.unarchive({ workspace: box.ws });
  box.expectWhole(work);
});

test("--fix leaves a running archive alone, and does not wait for it", async () => {
  const box = stage();
  const seen = [];
  const { status } = await box.at("recheck", "archive", { path: box.ws }, () =>
    seen.push(...box.json("ws-archive", ["doctor", "--fix"]).checks),
  );
  expect(status).toBe("archived");
  expect(seen.filter(({ name }) => /interrupted|leftovers|strays/.test(name))).toMatchObject([
    { status: "ok", message: expect.stringMatching(/is running$/) },
    { status: "ok" },
    { status: "ok" },
  ]);
});

test("--fix clears stale locks and temporary files, and nothing else", async () => {
  const box = stage();
  await box.archiver.archive({ path: box.ws, workspaceId: "task" });
  const stale = [`locks/${"0".repeat(32)}`, "journals/a.json.tmp", "workspaces/task/0002-00000000.partial"];
  box.sh(`cd "$ROOT/store"; touch ${stale.join(" ")} workspaces/task/README locks/README`);
  const paths = stale.map((name) => join(box.store, name));
  expect(await findings(box, "leftovers")).toMatchObject([{ status: "warning", paths }]);
  expect(await findings(box, "leftovers", { fix: true })).toMatchObject([{ status: "fixed", paths }]);
  expect(findLitter(box).sort()).toEqual(["locks/README", "workspaces/task/README"]);
  expect(box.snapshots()).toHaveLength(1);
});

test("a damaged journal and the folder that it spoke of are named, and never touched", async () => {
  const box = stage();
  await killed(box, "ws-archive", "unlinkSync", /\.ws-archive-/);
  box.sh('for file in "$ROOT"/store/journals/*.json; do echo "{" >"$file"; done');
  const work = fingerprint(box.place());
  expect(await findings(box, "interrupted", { fix: true })).toMatchObject([{ status: "problem" }]);
  expect(await findings(box, "strays", { fix: true })).toMatchObject([{ status: "warning", paths: [box.place()] }]);
  expect(fingerprint(box.place())).toEqual(work);
});

test("an agent may not use it", async () => {
  await expect(stage().archiver.doctor({ origin: "agent" })).rejects.toMatchObject({ code: "NOT_ALLOWED" });
});
