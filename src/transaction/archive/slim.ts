// What a checkpoint leaves out by choice, so that it can be taken at every turn.
import type { Context } from "../../call/context.js";
import { ownerOf, registrationsOf } from "../../git/capture/obstacles.js";
import type { GitLayout } from "../../git/capture/types.js";
import { findCheckouts, findRepository } from "../../git/index.js";
import { entryAt } from "../../git/places.js";
import type { Notice } from "../../report/errors.js";
import { UNSEEN, unless } from "../../report/expected.js";
import { formatBytes, quote } from "../../report/text.js";
import { type Area, blankEntry, displayPath, type Entry, locate } from "../../snapshot/entry.js";
import type { LeftOut } from "../../snapshot/manifest.js";
import * as fs from "../../system/fs.js";
import { isWithin, parentOf } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { disposableOnDisk } from "../../work/disposable/index.js";

/** The linked worktrees inside the roots, and their registrations. Each is a workspace of its own. */
export function innerWorktrees(roots: Area[], { checkouts }: GitLayout): LeftOut[] {
  return checkouts
    .filter(({ kind, prefix }) => kind === "linked" && !roots.some(({ name }) => name === prefix))
    .flatMap(({ prefix, gitDir }) => [prefix, entryAt(roots, gitDir) ?? []].flat())
    .map((path) => ({ path, reason: "worktree" }));
}

/** The same before any walk, which then need not enter them: those that the roots' own repositories know. */
export async function registeredInside(roots: Area[], signal: AbortSignal | undefined): Promise<LeftOut[]> {
  const links = roots
    .flatMap(({ location }) => findRepository(location) ?? [])
    .flatMap((repository) => registrationsOf([], repository))
    .flatMap((privateDir) => entryAt(roots, ownerOf([], privateDir) ?? privateDir) ?? [])
    .filter((path) => path.endsWith("/.git") && !roots.some(({ name }) => name === parentOf(path)))
    .filter((path) => unless(UNSEEN, () => fs.lstat(locate(roots, path)).isFile()));
  const entries = [...new Set(links)].map((path) => blankEntry(path, "file"));
  return entries.length === 0 ? [] : innerWorktrees(roots, await findCheckouts(roots, entries, signal));
}

/**
 * The disposable entries, and each topmost ignored path that is still huge without them. `slimmed` has the tools'
 * folders, as a person knows them. The entries must have git's classes.
 */
export async function bulkyPaths(
  context: Context,
  roots: Area[],
  entries: Entry[],
): Promise<{ leftOut: LeftOut[]; slimmed: string[] }> {
  const disposable = await disposableOnDisk(context, roots, entries);
  const leftOut: LeftOut[] = [];
  const ignored: { path: string; bytes: number }[] = [];
  let skipped = "";
  await eachPaced(entries, (entry) => {
    const { path, git, size } = entry;
    if (git !== "ignored" || isWithin(path, skipped)) return;
    if (disposable.entries.has(entry)) {
      skipped = path;
      leftOut.push({ path, reason: "disposable" });
      return;
    }
    const top = ignored.at(-1);
    if (top && isWithin(path, top.path)) top.bytes += size;
    else ignored.push({ path, bytes: size });
  });
  for (const { path, bytes } of ignored) if (bytes > context.settings.hugeBytes) leftOut.push({ path, reason: "huge" });
  return { leftOut, slimmed: [...disposable.folders].map((path) => displayPath(roots, path)).sort() };
}

export function hugeNotices({ settings }: Context, areas: Area[], leftOut: LeftOut[]): Notice[] {
  return leftOut.flatMap(({ path, reason }) => {
    if (reason !== "huge") return [];
    const name = displayPath(areas, path);
    const message = `Checkpoints leave out ${quote(name)}: git ignores it, and it holds more than ${formatBytes(settings.hugeBytes)}. Save it with --keep, or raise hugeGigabytes in the config file.`;
    return { code: "left-out", message, paths: [name] };
  });
}
