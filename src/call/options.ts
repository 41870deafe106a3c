// The one check of what a caller passes. The text "false" must not pass for true, nor a misspelt dryRun for none.
import { WsArchiveError } from "../report/errors.js";
import { nearest } from "../report/near.js";
import { formatCount, quote } from "../report/text.js";
import { isOrigin } from "../snapshot/manifest.js";
import { type Check, isCount, isFlag, isText, listOf, textWhere } from "../system/shape.js";
import type { CallOptions } from "./context.js";

/** What an option may hold. `wanted` says so in words that follow "must be". */
export interface Kind<T, Required extends boolean = false> {
  fits: Check<T>;
  wanted: string;
  isRequired: Required;
}

/** A kind for every option of `O` but those that all calls take. The type checker lets none be left out. */
export type Kinds<O> = {
  [K in Exclude<keyof O, keyof CallOptions>]: Kind<Exclude<O[K], undefined>, undefined extends O[K] ? false : true>;
};

export function kind<T>(fits: Check<T>, wanted: string): Kind<T> {
  return { fits, wanted, isRequired: false };
}

export function required<T>(optional: Kind<T>): Kind<T, true> {
  return { ...optional, isRequired: true };
}

export function either<A, B>(a: Kind<A>, b: Kind<B>): Kind<A | B> {
  return kind((value): value is A | B => a.fits(value) || b.fits(value), `${a.wanted}, or ${b.wanted}`);
}

export function textUpTo(most: number, least = 1): Kind<string> {
  const fits = textWhere(({ length }) => length >= least && length <= most);
  return kind(fits, `text of ${least} to ${formatCount(most)} characters`);
}

export const flag = kind(isFlag, "true or false");
export const text = kind(textWhere(/./s), "text that is not empty");
export const texts = kind(listOf(isText), "a list of strings");
export const count = kind(isCount, "a whole number, 0 or more");
export const origin = kind(isOrigin, "user or agent");
export const callback = kind((value): value is () => never => typeof value === "function", "a function");

export const COMMON = {
  origin,
  signal: kind((value) => value === null || value instanceof AbortSignal, "the signal of an AbortController"),
  onProgress: callback,
};

/** A copy of the options that `kinds` names, so that no other key reaches the operation. */
export function checkOptions<O>(method: string, kinds: Kinds<O>, given: unknown): O {
  if (typeof given !== "object" || given === null || Array.isArray(given))
    refuse(`the options of ${method} are not an object`, `call it as ${method}({ ... })`);
  const options: Record<string, unknown> = {};
  for (const [name, { fits, wanted, isRequired }] of Object.entries<Kind<unknown, boolean>>(kinds)) {
    const value: unknown = Reflect.get(given, name);
    if (value === undefined ? isRequired : !fits(value))
      refuse(
        `the option ${name} is ${value === undefined ? "missing" : value === "" ? "empty" : "not valid"}`,
        `it must be ${wanted}`,
      );
    if (value !== undefined) options[name] = value;
  }
  return options as O;
}

/** A host may pass an object of its own with more in it, so only a key that looks like an unset option is refused. */
export function rejectMisspelt(method: string, kinds: object, given: object): void {
  const unset = Object.keys(kinds).filter((name) => Reflect.get(given, name) === undefined);
  for (const [name, value] of Object.entries(given)) {
    if (name in kinds || name in COMMON || value === undefined || value === false) continue;
    const [meant] = nearest(name.replace(/[-_]/g, ""), unset);
    if (meant !== undefined || /^dry.?run$/i.test(name))
      refuse(`${method} has no option ${quote(name)}`, meant ? `did you mean ${meant}?` : "leave it out");
  }
}

function refuse(problem: string, hint: string): never {
  throw new WsArchiveError("USAGE", problem, hint);
}
