import { spawnSync } from "node:child_process";
import { readdirSync, readlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { blankEntry } from "../../src/snapshot/entry.js";
import { headerBound, memberHeader } from "../../src/snapshot/tar.js";
import { lacks } from "../support/programs.js";
import { scratch } from "../support/sandbox.js";

test.skipIf(lacks("bsdtar")).each(["tar", "bsdtar"])("%s takes names that are not UTF-8", (program) => {
  const entries = [
    { ...blankEntry("caf\udce9", "folder"), mode: 0o700 },
    blankEntry(`caf\udce9/${"\udcff".repeat(200)}`, "file"),
    blankEntry("naïve", "file"),
    { ...blankEntry("link", "symlink"), target: "caf\udce9" },
    { ...blankEntry("hard\udce9", "file"), link: "naïve" },
  ];
  for (const entry of entries) expect(memberHeader(entry).length).toBeLessThanOrEqual(headerBound(entry));
  const cwd = scratch();
  const input = Buffer.concat([...entries.map(memberHeader), Buffer.alloc(1024)]);
  const { status, stderr } = spawnSync(program, ["-xf", "-"], {
    cwd,
    input,
    env: { ...process.env, LC_ALL: "C.UTF-8" },
  });
  expect(status, String(stderr)).toBe(0);
  expect(readdirSync(cwd, "latin1").sort()).toEqual(["café", "hardé", "link", "naÃ¯ve"]);
  expect(readdirSync(Buffer.from(`${cwd}/café`, "latin1"), "latin1")).toEqual(["ÿ".repeat(200)]);
  expect(readlinkSync(`${cwd}/link`, "latin1")).toBe("café");
});
