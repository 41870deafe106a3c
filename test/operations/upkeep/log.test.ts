import { expect, test } from "vitest";
import { hostSandbox, ID } from "../../support/host.js";

test("the log shows who did what and when, refusals included, even after the workspace is deleted", async () => {
  const { archiver, addProject, json, run, ws } = hostSandbox();
  const began = new Date().toISOString();
  await archiver.archive({ origin: "agent", path: ws, workspaceId: ID });
  await archiver.archive({ path: addProject("api").path, workspaceId: "other\x1b[2J" });
  await archiver.pin({ workspace: ID });
  await expect(archiver.unarchive({ origin: "agent", workspace: ID })).rejects.toThrow();
  await archiver.unpin({ workspace: ID });
  await archiver.forget({ workspace: ID });

  const log = (...args) => json("ws-archive", ["log", ...args]).entries;
  const entries = log(ID);
  expect(entries.map(({ origin, action }) => `${origin} ${action}`)).toEqual([
    "agent archive",
    "user pin",
    "agent unarchive",
    "user unpin",
    "user forget",
  ]);
  expect(entries.every(({ time }) => time >= began && time <= new Date().toISOString())).toBe(true);
  expect(log(ws)).toEqual(entries);
  expect(log()).toHaveLength(6);
  expect(log("--by", "agent", "-n", "1")).toMatchObject([{ outcome: "refused", code: "PINNED", path: ws }]);
  const { stdout } = run("ws-archive", ["log"]);
  expect(stdout).toMatch(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d +agent +unarchive +refused \(PINNED\) +a1b2c3d4e5 /m);
  expect(stdout).toContain('"other\\x1b[2J"');
});

test("an empty log is no error, and a bad filter is", () => {
  const { run } = hostSandbox();
  const filters = [[], ["--by", "me"], ["-n", "0"], ["-n", "few"]];
  expect(filters.map((args) => run("ws-archive", ["log", ...args]).status)).toEqual([0, 2, 2, 2]);
});
