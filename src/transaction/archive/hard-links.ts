// Files that also have a name outside the workspace, as the packages that pnpm, bun and uv link from their cache do.
import type { Notice } from "../../report/errors.js";
import { formatBytes } from "../../report/text.js";
import { eachPaced } from "../../system/threads/pace.js";
import type { Tree } from "../../tree/walk.js";

/** Less is not worth a person's attention. */
export const NOTEWORTHY_BYTES = 1 << 20;

/** The disk space of such files, less those that a person has excluded, and those of git's that a clone shares. */
export async function linkedToOutside({ entries, inodes }: Tree): Promise<number> {
  const sizes = new Map<string, number>();
  await eachPaced(inodes, ([first, ...rest]) => {
    if (first && rest.length + 1 < first.names && !first.path.includes("/.git/"))
      sizes.set(first.path, first.diskBytes);
  });
  let bytes = 0;
  if (sizes.size === 0) return 0;
  await eachPaced(entries, ({ path, dropped }) => {
    if (!dropped) bytes += sizes.get(path) ?? 0;
  });
  return bytes;
}

export function freesNothing(linkedBytes: number): Notice[] {
  if (linkedBytes < NOTEWORTHY_BYTES) return [];
  const message = `${formatBytes(linkedBytes)} of files are hard links to files elsewhere, such as a package manager's cache. Removing them frees no disk, and storing them takes some. If they can be installed again, leave them out with --exclude (such as --exclude node_modules/), or drop them later with ws-archive slim.`;
  return [{ code: "hard-links", message }];
}
