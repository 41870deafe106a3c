import { expect, test } from "vitest";
import { formatAgo, parseAge, parseCount, parseSize } from "../../src/cli/units.js";

test("ages, sizes and counts are read as people type them, or refused", () => {
  expect(["0d", "90min", "1.5H", " 2 weeks ", "6mo"].map(parseAge)).toEqual([0, 5.4e6, 5.4e6, 14 * 864e5, 180 * 864e5]);
  expect(["0", "500MB", "20g", "1.5 GiB"].map(parseSize)).toEqual([0, 5e8, 2e10, 1.5 * 2 ** 30]);
  for (const bad of ["", "30", "6m", "-1d", "d", "1d2h", "1e3d", `${"9".repeat(30)}d`])
    expect(() => parseAge(bad), bad).toThrow("not an age");
  for (const bad of ["", "GB", "-1", "1,5GB", "10%"]) expect(() => parseSize(bad), bad).toThrow("not a size");
  for (const bad of ["", "-1", "1.5", "all"]) expect(() => parseCount(bad), bad).toThrow("not a count");
});

test("ages are shown as people say them", () => {
  const ago = (ms) => formatAgo(new Date(0).toISOString(), ms);
  expect([-5, 59e3, 60e3, 47 * 36e5, ...[3, 40, 100, 800].map((days) => days * 864e5)].map(ago)).toEqual([
    ...["just now", "just now", "1 minute ago", "47 hours ago"],
    ...["3 days ago", "5 weeks ago", "3 months ago", "2 years ago"],
  ]);
});
