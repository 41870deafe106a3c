import fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import { layOutTable } from "../../src/cli/table.js";

const ROWS = [
  ["WORKSPACE", "STATE", "BRANCH", "SIZE", "MESSAGE", "PATH"],
  ["api-07c2e1", "live, pinned", "fix/the-login-redirect", "3 MB", "before the rebase onto main", "/home/me/trees/api"],
  ["a-rather-long-name-for-a-workspace-3f9a1c", "archived", "日本語", "612 MB", "", "/home/me/trees/long"],
];

test("with room enough, every cell is whole", () => {
  const lines = layOutTable(ROWS, ["SIZE"], Number.POSITIVE_INFINITY);
  expect(lines.map((line) => line.split(/ {2,}/))).toEqual(ROWS.map((row) => row.filter(Boolean)));
  expect(new Set(lines.map((line) => stringWidth(line.replace(/(SIZE|MB).*/, "$1")))).size).toBe(1);
});

test("in a narrow terminal the path goes first, a list wraps, and an id stays whole", () => {
  expect(layOutTable(ROWS, ["SIZE"], 71)).toEqual([
    "WORKSPACE               STATE        BRANCH        SIZE  MESSAGE",
    "api-07c2e1              live,        fix/the-l…    3 MB  before the re…",
    "                        pinned",
    "a-rather-long-name-for-a-workspace-3f9a1c",
    "                        archived     日本語      612 MB",
  ]);
});

test("no line is ever wider than the terminal", () => {
  const titles = fc.shuffledSubarray([...ROWS[0], "SNAPSHOT", "FILE", "WORK"], { minLength: 1 });
  const cell = fc.string({ unit: fc.constantFrom("a", "b, ", "語", "e\u0301", "🙂"), maxLength: 50, size: "max" });
  const rows = fc.array(fc.array(cell, { minLength: 9, maxLength: 9 }), { minLength: 1, maxLength: 2 });
  fc.assert(
    fc.property(titles, rows, fc.integer({ min: 10, max: 160 }), (heading, cells, room) =>
      layOutTable([heading, ...cells], ["SIZE"], room).every((line) => stringWidth(line) <= room),
    ),
    { numRuns: 40 },
  );
});
