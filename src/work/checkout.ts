// The work in a checkout on disk, by the rules that hold for a snapshot of it.
import type { Context } from "../call/context.js";
import { namesIn, readBytes } from "../git/files/disk.js";
import { commonOf } from "../git/saved/checkouts.js";
import type { GitFiles } from "../git/saved/directory.js";
import { FORBIDDEN, unless } from "../report/expected.js";
import { LARGEST_WHOLE } from "../snapshot/content.js";
import { type Area, blankEntry, type Entry, locate } from "../snapshot/entry.js";
import { privateAreasOf } from "../snapshot/git-record.js";
import { rootAreas } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import { type Unpushed, unpushedOnDisk } from "./commits.js";
import { type Source, takeStock } from "./inventory.js";
import { summarise, tally, type WorkSummary } from "./summary.js";

/** `entries` need not hold what is in the git directories. */
export async function summariseCheckout(
  context: Context,
  { path, ...checkout }: Omit<Source, "read"> & { path: string },
): Promise<WorkSummary> {
  const privateAreas = privateAreasOf(checkout.repositories);
  const areas = [...rootAreas([path]), ...privateAreas];
  const isDotGit = (entry: Entry): boolean => entry.type === "folder" && entry.path.endsWith("/.git");
  const dotGits = (await filterPaced(checkout.entries, isDotGit)).map((entry) => entry.path);
  let entries = checkout.entries;
  for (const name of [...dotGits, ...privateAreas.map((area) => area.name)])
    entries = entries.concat(await listGitDir(name, locate(areas, name)));
  const stock = await takeStock(context, { ...checkout, entries, read: readerOf(areas) });
  const ask = (gitDir: string, oids: string[]): Promise<Unpushed> =>
    unpushedOnDisk({ gitDir: locate(areas, commonOf(gitDir)), signal: context.signal }, oids, false);
  return (await summarise(context, [await tally(stock, ask)]))[0] as WorkSummary;
}

export async function gitFilesOnDisk(gitDir: string, oidLength: number): Promise<GitFiles> {
  const isOwn = (name: string): boolean =>
    !["modules", "worktrees", "lfs"].some((top) => isWithin(name, `files/${top}`));
  const entries = (await listGitDir("files", gitDir, isOwn)).filter(({ size }) => size > 0);
  const files = new Map(entries.map((entry) => [entry.path.slice("files/".length), entry]));
  return { files, read: readerOf(rootAreas([gitDir])), oidLength };
}

function readerOf(areas: Area[]): GitFiles["read"] {
  return async ({ path }) => unless(FORBIDDEN, () => readBytes(locate(areas, path), LARGEST_WHOLE));
}

/** The entries of a git directory and of those inside it, but for their loose objects. */
async function listGitDir(top: string, place: string, enters = (_: string) => true): Promise<Entry[]> {
  const entries = [blankEntry(top, "folder")];
  await eachPaced(entries, ({ path, type }) => {
    if (type !== "folder" || /(?<!\/lfs)\/objects\/[0-9a-f]{2}$/.test(path) || !enters(path)) return;
    const folder = place + path.slice(top.length);
    for (const name of namesIn(folder)) {
      const stats = fs.ifPresent(() => fs.lstat(`${folder}/${name}`));
      if (stats?.isDirectory()) entries.push(blankEntry(`${path}/${name}`, "folder"));
      else if (stats?.isSymbolicLink()) entries.push(blankEntry(`${path}/${name}`, "symlink"));
      else if (stats?.isFile()) {
        const mtime = Number(stats.mtimeNs / 1000n);
        entries.push({ ...blankEntry(`${path}/${name}`, "file"), size: Number(stats.size), mtime });
      }
    }
  });
  return entries;
}
