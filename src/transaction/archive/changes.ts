// Collects a manifest's `changes`, during the one pass over the parent's entry list.
import type { Changes } from "../../report/changes.js";
import { displayPath, type Entry } from "../../snapshot/entry.js";
import { leftOutTest, type Manifest } from "../../snapshot/manifest.js";
import { isWithin } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { gitPathTest, type Inspection } from "./inspect.js";
import { gitOutlineOf } from "./unchanged.js";

const MOST_NAMES = 20;

export interface ChangeTally {
  /** Takes each entry of the parent in turn, with what is at its path now. */
  see(saved: Entry, now: Entry | undefined): void;
  /** For a file that looked the same, and has another content. */
  rewritten(now: Entry): void;
  /** Takes the entries that the parent lacks. */
  conclude(added: Entry[]): Promise<Changes>;
}

export function tallyChanges(parent: Manifest, inspection: Inspection): ChangeTally {
  const { areas, leftOut, slimmed, indexes, git } = inspection;
  const changes: Changes = { deleted: [], changed: [], added: [], counts: { deleted: 0, changed: 0, added: 0 } };
  const [isGitPath, isLeftOut] = [gitPathTest(inspection), leftOutTest(leftOut)];
  const tops = { deleted: "", changed: "", added: "" };
  const unlisted = [...(parent.leftOut ?? [])];

  function note(kind: keyof typeof tops, { path, type }: Entry): void {
    if (type === "socket" || isWithin(path, tops[kind]) || isGitPath(path)) return;
    if (kind !== "changed") tops[kind] = path;
    // A parent may have had a further root.
    if (!areas.some(({ name }) => isWithin(path, name)) || changes.counts[kind]++ >= MOST_NAMES) return;
    changes[kind].push(displayPath(areas, path) + (type === "folder" ? "/" : ""));
  }

  function see(saved: Entry, now: Entry | undefined): void {
    if (saved.type === "deleted") return;
    if (saved.dropped && saved.type === "folder") unlisted.push({ path: saved.path, reason: "disposable" });
    if (saved.dropped || now?.dropped) return;
    if (now && now.type !== "deleted") {
      const isSame = saved.type === now.type && saved.size === now.size && saved.target === now.target;
      if (!isSame || saved.mode !== now.mode) note("changed", now);
    } else if (!isLeftOut(saved.path)) note("deleted", saved);
  }

  async function conclude(added: Entry[]): Promise<Changes> {
    const wasUnlisted = leftOutTest(unlisted);
    const wasDisposable = leftOutTest(slimmed && unlisted.filter(({ reason }) => reason === "disposable"));
    await eachPaced(added, (entry) => {
      if (entry.dropped) return;
      if (!wasUnlisted(entry.path)) note("added", entry);
      // It is saved now because somebody has written it by hand.
      else if (entry.type !== "folder" && wasDisposable(entry.path)) note("changed", entry);
    });
    const isSameGit = gitOutlineOf(parent) === gitOutlineOf({ indexes, repositories: git.record });
    return { ...changes, git: isSameGit ? undefined : true };
  }

  return { see, rewritten: (now) => note("changed", now), conclude };
}
