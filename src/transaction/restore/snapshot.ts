// A snapshot as the source of a restore.
import { beginPhase, type Context } from "../../call/context.js";
import { staleLockNotice } from "../../git/index.js";
import { formatBytes, quoteSome } from "../../report/text.js";
import { areaOf, displayPath, type Entry } from "../../snapshot/entry.js";
import { areasOf, type Manifest, rootAreas } from "../../snapshot/manifest.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import type { Roots } from "../../system/lists.js";
import { isWithin, parentOf } from "../../system/names.js";
import { filterPaced } from "../../system/threads/pace.js";
import { droppedNotice } from "../../tree/exclude.js";
import { unsavedNotice } from "../../tree/left-out.js";
import { isRestorable, unpack } from "../../tree/unpack.js";
import { NOTEWORTHY_BYTES } from "../archive/inspect.js";
import { notePaths } from "./account.js";
import { requireRoom } from "./places.js";
import type { RestoreSource } from "./steps.js";
import type { Wanted } from "./wanted.js";

export function snapshotSource(
  context: Context,
  reader: SnapshotReader,
  wanted: Promise<Wanted>,
  choices: Pick<RestoreSource, "repositories" | "repo" | "filesOnly" | "mayBeInUse">,
): RestoreSource {
  const { roots, counts, bytes } = reader.manifest;
  const { repositories } = choices;
  async function* stream(name: string): AsyncGenerator<Uint8Array> {
    yield* reader.readJoined((await wanted).entries, name);
  }
  return {
    ...choices,
    stream,
    originalPaths: roots,
    recordAs: choices.filesOnly ? "checkout" : "whole",
    async stage(areas, unset) {
      const { entries, locks } = await wanted;
      const created = await filterPaced(entries, (entry) => isRestorable(entry) && !!areaOf(areas, entry.path));
      await requireRoom(areas, created);
      await unpack(beginPhase(context, "restore", counts.files, bytes), reader, areas, created, unset);
      const restoredLocks = locks.filter(({ path }) => areaOf(areas, path));
      context.notices.push(...staleLockNotice(areas, restoredLocks, "restore"));
      noteCopies(context, reader.manifest);
      return { repositories, entries, created, stream };
    },
  };
}

/** Names what the snapshot lacks on purpose. */
export function noteLeftOut(context: Context, manifest: Manifest): void {
  const { dropped, slimmed = [] } = manifest;
  context.notices.push(...unsavedNotice(areasOf(manifest), manifest.leftOut));
  if (dropped?.paths.some((path) => !slimmed.some((folder) => isWithin(path, folder))))
    context.notices.push(droppedNotice(dropped));
  const message = `This snapshot was slimmed. Install or build these again: ${quoteSome(slimmed, 10)}.`;
  notePaths(context, "slimmed", slimmed, message);
}

/** A restore cannot know the cache that files were linked from. */
function noteCopies({ notices }: Context, { linkedBytes = 0 }: Manifest): void {
  if (linkedBytes < NOTEWORTHY_BYTES) return;
  const message = `Hard links to files elsewhere, such as a package manager's cache, came back as copies that take ${formatBytes(linkedBytes)}. To share them again, reinstall the packages, as with pnpm install --force, bun install --force or uv sync --reinstall; that undoes hand edits to them.`;
  notices.push({ code: "hard-links-copied", message });
}

/** Says what in a restore to another place still leads to the old one. */
export async function noteOldPaths(context: Context, roots: string[], paths: Roots, entries: Entry[]): Promise<void> {
  const leadsBack = ({ target }: Entry): boolean =>
    target !== undefined && roots.some((root) => isWithin(target, root));
  const found = await filterPaced(
    entries,
    (entry) =>
      !entry.dropped && !entry.path.startsWith("git/") && (entry.path.endsWith("/pyvenv.cfg") || leadsBack(entry)),
  );
  const areas = rootAreas(paths);
  const environments = found.filter((entry) => !leadsBack(entry)).map(({ path }) => displayPath(areas, parentOf(path)));
  const links = found.filter(leadsBack).map(({ path }) => displayPath(areas, path));
  const message = `The virtual environment ${quoteSome(environments)} holds the old path in its scripts; create it again before use.`;
  notePaths(context, "virtual-environment", environments, message);
  notePaths(context, "links-to-old-path", links, `These links still point into the old place: ${quoteSome(links)}.`);
}
