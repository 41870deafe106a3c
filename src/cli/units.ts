// Ages and sizes, as people type and read them.
import { plural, quote } from "../report/text.js";
import { usageError } from "./output.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const YEAR = 365 * DAY;

/** A bare `m` is left out: it means minutes to some and months to others. */
const DURATIONS: [RegExp, number][] = [
  [/^s(ec(ond)?s?)?$/, 1000],
  [/^min(ute)?s?$/, MINUTE],
  [/^h(ours?)?$/, HOUR],
  [/^d(ays?)?$/, DAY],
  [/^w(eeks?)?$/, 7 * DAY],
  [/^mo(nths?)?$/, 30 * DAY],
  [/^y(ears?)?$/, YEAR],
];

const SPOKEN: [from: number, length: number, unit: string][] = [
  [2 * YEAR, YEAR, "year"],
  [90 * DAY, 30 * DAY, "month"],
  [21 * DAY, 7 * DAY, "week"],
  [2 * DAY, DAY, "day"],
  [HOUR, HOUR, "hour"],
  [MINUTE, MINUTE, "minute"],
];

/** In milliseconds. */
export function parseAge(text: string): number {
  const [, number, unit = ""] = /^(\d+(?:\.\d+)?) *([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
  const age = Math.ceil(Number(number) * (DURATIONS.find(([name]) => name.test(unit))?.[1] ?? Number.NaN));
  if (Number.isSafeInteger(age)) return age;
  throw usageError(`${quote(text)} is not an age`, "give a number and a unit: 90min, 12h, 30d, 2w, 6mo or 1y");
}

/** In bytes. `G` and `GB` are decimal, as sizes are printed; `GiB` is binary. */
export function parseSize(text: string): number {
  const [, number, prefix, binary] = /^(\d+(?:\.\d+)?) *(?:([kmgt])(i)?)?b?$/.exec(text.trim().toLowerCase()) ?? [];
  const size = Math.round(Number(number) * (binary ? 1024 : 1000) ** (prefix ? "kmgt".indexOf(prefix) + 1 : 0));
  if (Number.isSafeInteger(size)) return size;
  throw usageError(`${quote(text)} is not a size`, "give a number and a unit: 500MB, 20GB or 1.5GiB");
}

export function parseCount(text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text);
  throw usageError(`${quote(text)} is not a count`, "give a whole number, such as 3");
}

/** How long ago a time was, as people say it: `just now`, `5 minutes`, `3 hours`, `12 days`, `2 years`. */
export function formatAge(time: string | undefined, now = Date.now(), ending = ""): string {
  if (time === undefined) return "?";
  const age = now - Date.parse(time);
  const spoken = SPOKEN.find(([from]) => age >= from);
  return spoken ? plural(Math.floor(age / spoken[1]), spoken[2]) + ending : "just now";
}

/** As `formatAge`, for a sentence: `3 hours ago`. */
export function formatAgo(time: string | undefined, now = Date.now()): string {
  return formatAge(time, now, " ago");
}

/** The number by which a person names a snapshot. */
export function numberOf(snapshotId = ""): number {
  return Number.parseInt(snapshotId, 10);
}

/** The start of a message, for a column. */
export function headline(message: string | undefined): string {
  const characters = [...(message ?? "").trim().replace(/\s+/g, " ")];
  return characters.length > 60 ? `${characters.slice(0, 57).join("")}...` : characters.join("");
}
