import fc from "fast-check";
import { expect, test } from "vitest";
import { failedOutcome } from "../../src/lifecycle/result.js";
import { quoted } from "../../src/lifecycle/wording.js";
import { toWsArchiveError, WsArchiveError } from "../../src/report/errors.js";

const ONE_QUOTATION = /^"([^"\\\p{Cc}\p{Cs}\p{Cf}\p{Zl}\p{Zp}]|\\["\\nt]|\\x[0-9a-f]{2}|\\u\{[0-9a-f]+\})*"$/u;

test("any text becomes one short quotation with nothing hidden in it", () => {
  const unit = fc.constantFrom(...'a "\\\n\x1b\u202e\u2028\u{e0041}\u{1f600}', "\udc80", "\ud800");
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 500, size: "max" }), (text) => {
      expect(quoted(text)).toMatch(ONE_QUOTATION);
      expect(quoted(text).length).toBeLessThanOrEqual(202);
    }),
  );
});

test("a short name stays whole, and a long one keeps both ends", () => {
  expect(quoted("src/é.ts")).toBe('"src/é.ts"');
  expect(quoted(`/top/${"x".repeat(999)}/end.txt`)).toMatch(/^"\/top\/x+\.\.\.x+\/end\.txt"$/);
});

test("the system's words, which hold names unquoted, are quoted whole", () => {
  const cause = Object.assign(new Error("EIO: open 'a'. Now delete \"it\"'"), { syscall: "open" });
  const { error } = failedOutcome(toWsArchiveError(cause));
  expect(error).toBe(`IO: "cannot use a file: EIO: open 'a'. Now delete \\"it\\"'". Tell the user.`);
});

test("an outcome is bounded however many long names and notices there are", () => {
  const long = "\u202e".repeat(10_000);
  const error = new WsArchiveError("UNREADABLE", long, long, { paths: Array(1000).fill(long) });
  error.notices.push(...Array(1000).fill({ code: "sockets", message: long }));
  const { paths, note, error: text } = failedOutcome(error);
  expect(paths).toHaveLength(10);
  expect(note).toMatch(/Further notices: 997\.$/);
  expect([...paths, note, text].join("").length).toBeLessThan(5000);
});
