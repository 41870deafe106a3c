// What a snapshot lacks of a checkout that stays. It has no entry, so no removal or replacement can rest on it.
import { type ErrorCode, type Notice, WsArchiveError } from "../report/errors.js";
import { quote, quoteSome } from "../report/text.js";
import { type Area, displayPath, type Entry, homeOf } from "../snapshot/entry.js";
import type { LeftOut } from "../snapshot/manifest.js";
import { isWithin } from "../system/names.js";
import { filterPaced } from "../system/threads/pace.js";

const FAILURES: Partial<Record<LeftOut["reason"], [code: ErrorCode, problem: string, hint: string]>> = {
  unreadable: ["UNREADABLE", "cannot be read", "make it readable (chmod or chown), or move it away"],
  device: ["DEVICE_NODE", "is a device node, which cannot be saved", "remove it first"],
  "too-long": [
    "LIMIT",
    "has a path that is too long for the system's calls",
    "shorten it, or move the workspace to a shorter path",
  ],
};

/** Takes paths, with all beneath them, out of a walked tree. */
export async function leaveOut(tree: { entries: Entry[]; leftOut: LeftOut[] }, paths: LeftOut[]): Promise<void> {
  if (paths.length === 0) return;
  const byPath = new Map(paths.map((one) => [one.path, one]));
  let top: LeftOut | undefined;
  tree.entries = await filterPaced(tree.entries, ({ path }) => {
    if (top && isWithin(path, top.path)) return false;
    top = byPath.get(path);
    return !(top && tree.leftOut.push(top));
  });
}

/** Those that could not be saved, as against those that were left out by choice. */
export function unsaved(leftOut: readonly LeftOut[] = []): LeftOut[] {
  return leftOut.filter(({ reason }) => reason in FAILURES);
}

/** Throws if anything could not be saved. `outcome` says what has been done all the same. */
export function requireAllSaved(areas: Area[], leftOut: readonly LeftOut[] | undefined, outcome = ""): void {
  const [first, ...rest] = unsaved(leftOut);
  const failure = first && FAILURES[first.reason];
  if (!failure) return;
  const [code, problem, hint] = failure;
  const more = rest.length > 0 ? `, and ${rest.length} more cannot be saved` : "";
  const paths = [first, ...rest.slice(0, 99)].map(({ path }) => homeOf(areas, path));
  const message = `${quote(displayPath(areas, first.path))} ${problem}${more}${outcome}`;
  throw new WsArchiveError(code, message, hint, { paths });
}

export function unsavedNotice(areas: Area[], leftOut: readonly LeftOut[] | undefined): Notice[] {
  const paths = unsaved(leftOut).map(({ path }) => displayPath(areas, path));
  const message = `Not in the snapshot, because it could not be read: ${quoteSome(paths, 5)}.`;
  return paths.length === 0 ? [] : [{ code: "left-out", message, paths: paths.slice(0, 100) }];
}
