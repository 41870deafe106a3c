import fc from "fast-check";
import { expect, test } from "vitest";
import { generateKey } from "../../src/keys/age.js";
import { parseKeys, readKeys } from "../../src/keys/file.js";
import { encryptedContent } from "../../src/keys/protection.js";
import { parseRecipients } from "../../src/keys/recipients.js";
import { decodeSaved } from "../../src/system/saved.js";
import { SAVED_AS } from "../support/saved.js";

const pairs = await Promise.all([1, 2, 3].map(generateKey));
const way = fc.constantFrom(...Object.values(SAVED_AS));
const comment = fc.oneof(
  fc.constant(""),
  fc.string({ unit: "grapheme" }).map((text) => `#${text}`),
);
const lines = fc.array(fc.tuple(comment, fc.constantFrom(...pairs), comment), { minLength: 1, maxLength: 5 });
const INVALID = { code: "KEY_INVALID" };

test("keys and recipients are found among any comments, however the file was saved", async () => {
  const property = fc.asyncProperty(lines, way, async (rows, save) => {
    const text = (field) => decodeSaved(save(rows.map(([a, pair, b]) => `${a}\n${pair[field]} ${b}\n`).join("")));
    const expected = [...new Set(rows.map(([, pair]) => pair))];
    expect((await parseKeys(text("secret"), "file")).pairs).toEqual(expected);
    expect(await parseRecipients(text("recipient"), "file")).toEqual(expected.map(({ recipient }) => recipient));
  });
  await fc.assert(property, { seed: 1 });
});

test("a key with one character changed or dropped is refused and not repeated", async () => {
  const typo = fc.constantFrom("", ..."QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7LBIO- ");
  const property = fc.asyncProperty(fc.nat(73), typo, fc.boolean(), async (place, character, isSecret) => {
    const key = isSecret ? pairs[0].secret : pairs[0].recipient.toUpperCase();
    const at = place % key.length;
    fc.pre(key[at] !== character);
    const parse = isSecret ? parseKeys : parseRecipients;
    const error = await parse(key.slice(0, at) + character + key.slice(at + 1), "file").catch((thrown) => thrown);
    expect(error).toMatchObject(INVALID);
    expect(error.cause).toBeUndefined();
    expect(`${error.message}${error.hint}`).not.toMatch(/[A-Za-z0-9]{16}/);
  });
  await fc.assert(property, { seed: 2, numRuns: 300 });
});

test("arbitrary bytes are an invalid key file, whatever they begin with", async () => {
  const start = fc.constantFrom(
    "",
    "AGE-SECRET-KEY-1",
    "age-encryption.org/v1\n",
    "age-encryption.org/v1\n-> scrypt ",
    "-----BEGIN AGE ENCRYPTED FILE-----\n",
  );
  const property = fc.asyncProperty(start, fc.uint8Array({ maxLength: 300 }), async (prefix, rest) => {
    const bytes = Buffer.concat([Buffer.from(prefix), rest]);
    const file = { path: "file", bytes, encrypted: encryptedContent(bytes) };
    await expect(readKeys(file, async () => "pw")).rejects.toMatchObject(INVALID);
  });
  await fc.assert(property, { seed: 3, numRuns: 500 });
});

test("UTF-16 without a byte order mark is named as the cause", async () => {
  await expect(parseKeys(decodeSaved(Buffer.from("# a key", "utf16le")), "file")).rejects.toThrow("saved as UTF-8");
});
