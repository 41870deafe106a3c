// Rewrites git's links in the staged trees for their new place. Relative ones stay relative.
import { relative } from "node:path";
import { type Area, areaOf, homeOf } from "../../snapshot/entry.js";
import type { GitLink } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { isWithin } from "../../system/names.js";
import { withSetting } from "../files/config.js";
import { originOf } from "../links.js";
import { follow, followToEntry } from "../places.js";
import { editStaged, plainStats, retarget } from "./staged.js";

export interface NewPlace {
  /** The areas that are being restored, each with its final path. */
  areas: Area[];
  /** The new place of each repository outside the workspace. */
  moved: Map<string, string>;
}

export function rewriteLink({ areas, moved }: NewPlace, link: GitLink, mayBeRelative = true): void {
  const area = areaOf(areas, link.file);
  const target = link.target.startsWith("/") ? outside(moved, link.target) : inside(areas, link.target);
  if (!area || target === undefined) return;
  const origin = originOf(link.kind, homeOf(areas, link.file));
  const isRelative = !link.text.startsWith("/");
  // A spelling that still leads there is kept, so that a restore in place changes no byte.
  const isRight =
    (link.kind === "gitdir" ? followToEntry : follow)(areas, origin, link.text) === target &&
    (mayBeRelative || !isRelative);
  const text = isRight ? link.text : isRelative && mayBeRelative ? relative(origin, target) || "." : target;
  if (text === link.text) return;
  const file = link.file.slice(area.name.length + 1);
  if (link.kind === "gitfile" && plainStats(area.location, file)?.isSymbolicLink())
    retarget(`${area.location}/${file}`, text);
  editStaged(area.location, file, (content) => {
    if (link.kind === "worktree") return withSetting(content, "core", "worktree", text);
    if (link.kind !== "alternate") return link.kind === "gitfile" ? `gitdir: ${text}\n` : `${text}\n`;
    return content
      .split("\n")
      .map((line) => (line === link.text ? text : line))
      .join("\n");
  });
}

function inside(areas: Area[], entry: string): string | undefined {
  return areaOf(areas, entry) && homeOf(areas, entry);
}

function outside(moved: Map<string, string>, path: string): string {
  const [from, to] = [...moved].find(([old]) => isWithin(path, old)) ?? [path, path];
  return to + path.slice(from.length);
}

/** Removes a checkout's `.git` file from the staged tree. Returns whether there was one. */
export function removeGitFile(areas: Area[], prefix: string): boolean {
  const area = areaOf(areas, prefix);
  const path = `${prefix}/.git`.slice(area?.name.length);
  const stats = area && plainStats(area.location, path);
  if (!area || !(stats?.isFile() || stats?.isSymbolicLink())) return false;
  fs.unlink(area.location + path);
  return true;
}
