// Finds the paths that git has written into the workspace's own files.
import { dirname } from "node:path";
import type { Area } from "../snapshot/entry.js";
import type { GitLink } from "../snapshot/git-record.js";
import * as fs from "../system/fs.js";
import type { GitCheckout } from "./capture/types.js";
import { settingOf } from "./files/config.js";
import { readGitFile, readLines, readSettings, readValue } from "./files/disk.js";
import { entryAt, follow, followToEntry, now } from "./places.js";

/** The folder that a relative link in `file` starts from. */
export function originOf(kind: GitLink["kind"], file: string): string {
  return kind === "alternate" ? dirname(dirname(file)) : dirname(file);
}

export function checkoutLinks(areas: Area[], { path, gitDir, kind }: GitCheckout): GitLink[] {
  const links = linkIn(areas, "gitfile", `${path}/.git`, readGitFile);
  if (kind !== "linked") return [...links, ...repositoryLinks(areas, gitDir)];
  // The link back names the real place, even if the worktree was moved with mv and git still has the old one.
  const back = linkIn(areas, "gitdir", `${gitDir}/gitdir`, readValue).map((link) => ({
    ...link,
    target: entryAt(areas, `${path}/.git`) as string,
  }));
  const common = linkIn(areas, "commondir", `${gitDir}/commondir`, readValue);
  return [...links, ...back, ...common, ...repositoryLinks(areas, gitDir)];
}

export function repositoryLinks(areas: Area[], gitDir: string): GitLink[] {
  const workTreeIn = (file: string): string | undefined => settingOf(readSettings(file), "core.worktree");
  const alternates = `${gitDir}/objects/info/alternates`;
  const lenders = readLines(now(areas, alternates)).filter((line) => !/^[#"]/.test(line));
  return [
    ...linkIn(areas, "worktree", `${gitDir}/config`, workTreeIn),
    ...linkIn(areas, "worktree", `${gitDir}/config.worktree`, workTreeIn),
    ...lenders.flatMap((line) => linkIn(areas, "alternate", alternates, () => line)),
  ];
}

/** The link in a regular file, or a `.git` that is a symbolic link, that the snapshot holds under this very name. */
function linkIn(
  areas: Area[],
  kind: GitLink["kind"],
  path: string,
  read: (file: string) => string | undefined,
): GitLink[] {
  const file = entryAt(areas, path);
  const stats = file === undefined ? undefined : fs.ifPresent(() => fs.lstat(now(areas, path)));
  if (file === undefined || !(stats?.isFile() || (kind === "gitfile" && stats?.isSymbolicLink()))) return [];
  const text = stats.isFile() ? read(now(areas, path)) : fs.readlink(now(areas, path));
  if (!text || text.includes("\0") || followToEntry(areas, path, ".") !== path) return [];
  const target = follow(areas, originOf(kind, path), text);
  return target === "/" ? [] : [{ file, kind, text, target: entryAt(areas, target) ?? target }];
}
