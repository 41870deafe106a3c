import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatBytes, formatCount, plural, printable, quote, quoteSome, shellWord } from "../../src/report/text.js";
import { forAll, name } from "../support/arbitraries.js";
import { seeded } from "../support/seed.js";
import { AWKWARD_NAMES, bytesOf } from "../support/trees.js";

const text = fc.oneof(name, fc.constantFrom("", ...AWKWARD_NAMES), fc.string({ unit: "binary" }));
const HIDDEN = /[\p{Cc}\p{Cs}\p{Cf}\u2028\u2029]/u;

test("no name can drive a terminal, however it is shown", () =>
  forAll(text, (value) => {
    for (const show of [printable, quote, shellWord]) expect(show(value)).not.toMatch(HIDDEN);
    expect(printable(quote(value))).toBe(quote(value));
  }));

test("a quoted name reads back as itself", () =>
  forAll(text, (value) => {
    const simple = { n: "\n", t: "\t" };
    const read = quote(value).replace(/^"|"$|\\(?:x(..)|u\{(\w+)\}|(.))/g, (_, byte, point, other = "") => {
      if (byte) return String.fromCharCode(Number.parseInt(byte, 16) + (byte >= "80" ? 0xdc00 : 0));
      return point ? String.fromCodePoint(Number.parseInt(point, 16)) : (simple[other] ?? other);
    });
    expect(read).toBe(value);
  }));

test("bash reads a shell word as the same bytes", () => {
  const words = ["", ...AWKWARD_NAMES, ...fc.sample(name, seeded(500))];
  const printed = execFileSync("bash", { input: `printf '%s\\0' ${words.map(shellWord).join(" ")}` });
  expect(printed.toString("latin1").split("\0")).toEqual(
    [...words, ""].map((word) => bytesOf(word).toString("latin1")),
  );
});

test("long names and lists are bounded", () => {
  expect(quote(`${"a".repeat(5000)}z`)).toMatch(/^a{200}\.\.\.a{199}z$/);
  expect(quoteSome(["a", "b c", "d", "e", "f"])).toBe('a, "b c", d and 2 more');
});

test("counts are grouped as in English", () => {
  forAll(fc.maxSafeNat(), (count) => formatCount(count) === count.toLocaleString("en-US"));
  expect([0, 1, 2048].map((count) => plural(count, "file"))).toEqual(["0 files", "1 file", "2,048 files"]);
});

test("a size has at most three digits, and is within 5%", () => {
  const sizes = [0, 999, 1000, 9949, 9950, 999_499, 999_500];
  expect(sizes.map(formatBytes)).toEqual(["0 B", "999 B", "1.0 kB", "9.9 kB", "10 kB", "999 kB", "1.0 MB"]);
  forAll(fc.nat(), fc.nat(5), (digits, power) => {
    const size = digits * 10 ** power;
    const [, value, unit] = /^(\d{1,3}|\d\.\d) ([kMGTP]?)B$/.exec(formatBytes(size));
    expect(Math.abs(value * 1000 ** ["", ..."kMGTP"].indexOf(unit) - size)).toBeLessThanOrEqual(size * 0.05);
  });
});
