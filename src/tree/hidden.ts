// The hidden sibling that a checkout is while it is fenced for removal, or being restored.
import { createHash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { FORBIDDEN, MISSING, unless } from "../report/expected.js";
import type { Area } from "../snapshot/entry.js";
import { rootAreas } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { encodeName } from "../system/names.js";
import { isSamePlace } from "../system/same-place.js";

export type HiddenFor = "archive" | "restore";

/** `.ws-archive-`, four digits for the checkout's name, a dash and the operation's token. */
export const HIDDEN_NAME_BYTES = 25;

export function hiddenSibling(path: string, purpose: HiddenFor, token: string, attempt = 0): string {
  return join(dirname(path), `.ws-${purpose}-${tagOf(path, attempt)}-${token}`);
}

/** The roots under their hidden names. Where two names in one folder give the same digits, the later gets others. */
export function hiddenRoots(paths: readonly string[], purpose: HiddenFor, token: string): Area[] {
  const roots: Area[] = [];
  const isTaken = (place: string): boolean =>
    roots.some(({ location }) => basename(location) === basename(place) && isSamePlace(location, place));
  for (const root of rootAreas(paths)) {
    let attempt = 0;
    while (isTaken(hiddenSibling(root.path, purpose, token, attempt))) attempt++;
    roots.push({ ...root, location: hiddenSibling(root.path, purpose, token, attempt) });
  }
  return roots;
}

/** The hidden siblings that any operation made for a path. */
export function findHiddenSiblings(path: string): { path: string; purpose: HiddenFor; token: string }[] {
  const pattern = new RegExp(`^\\.ws-(archive|restore)-(?:${tagOf(path, 0)}|${tagOf(path, 1)})-([0-9a-f]{8})$`);
  return namesIn(dirname(path)).flatMap((name) => {
    const [, purpose, token] = pattern.exec(name) ?? [];
    return token ? { path: join(dirname(path), name), purpose: purpose as HiddenFor, token } : [];
  });
}

function namesIn(folder: string): string[] {
  return unless([...MISSING, ...FORBIDDEN], () => fs.readdir(folder)) ?? [];
}

function tagOf(path: string, attempt: number): string {
  return createHash("sha256")
    .update(encodeName(basename(path) + "/".repeat(attempt)))
    .digest("hex")
    .slice(0, 4);
}
