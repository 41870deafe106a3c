// Inputs for the parsers' property tests.
import fc from "fast-check";
import { decodeName } from "../../src/system/names.js";
import { seeded } from "./seed.js";

/** Checks a property on seeded cases. The last argument is the property, and those before it make its inputs. */
export const forAll = (...parts) => fc.assert(fc.property(...parts), seeded(300));

const EDGES = [0, 10, 32, 46, 47, 92, 0x7f, 0x80, 0xa0, 0xbf, 0xc0, 0xc3, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xff];
const piece = fc.oneof(
  fc.constantFrom(...EDGES).map((byte) => Buffer.of(byte)),
  fc.uint8Array({ maxLength: 3 }),
  fc.string({ unit: "binary", maxLength: 2 }).map((text) => Buffer.from(text)),
  fc.string().map((text) => Buffer.from(text)),
);

/** Bytes that are often nearly UTF-8. */
export const bytes = fc.array(piece).map((pieces) => Buffer.concat(pieces));

/** A file's name, as the library spells it. */
export const name = bytes
  .map((all) => decodeName(Buffer.from(all.filter((byte) => byte !== 0 && byte !== 47))))
  .filter((text) => !["", ".", ".."].includes(text));

export const hex = (length) =>
  fc.uint8Array({ minLength: length / 2, maxLength: length / 2 }).map((all) => Buffer.from(all).toString("hex"));

/** A copy of `value` with one part, at any depth, removed or replaced by any JSON. */
export function spoilt(value) {
  const placesIn = (part) =>
    typeof part === "object" && part !== null
      ? Object.entries(part).flatMap(([key, inner]) => [[key], ...placesIn(inner).map((place) => [key, ...place])])
      : [];
  const other = fc.oneof(fc.constantFrom(undefined, null, -1, 0.5, "", "..", "/", [], {}), fc.jsonValue());
  return fc.tuple(fc.constantFrom(...placesIn(value)), other).map(([place, replacement]) => {
    const copy = structuredClone(value);
    place.slice(0, -1).reduce((part, key) => part[key], copy)[place.at(-1)] = replacement;
    return copy;
  });
}

/** What `parse` gives, or undefined if it throws an error with one of the codes. Any other error is a failure. */
export function orRejected(parse, ...codes) {
  try {
    return parse();
  } catch (error) {
    if (!codes.includes(error.code)) throw error;
  }
}
