// What a package manager or a build can give back, and so is not work. `slim` drops exactly this, so in doubt an entry
// is not among it. (dependencies.ts answers a milder question: which bytes are worth sharing.)
import type { Entry } from "../snapshot/entry.js";
import { parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";

export interface Reinstallable {
  /** A folder is among them only if all in it is. */
  entries: Set<Entry>;
  /** The dependency folders that hold any of them. */
  folders: Set<string>;
}

/** Nobody keeps source under these names, so a patched file that git tracks there says nothing of the rest. */
const NEVER_SOURCE = /\/(node_modules|bower_components|\.venv|__pycache__)$/;
const REPOSITORY = /\/\.(git|jj|hg|svn)$/;
const IN_REPOSITORY = /\/\.(git|jj|hg|svn)(\/|$)/;
/** Tracked only to make an ignored folder exist. */
const PLACEHOLDER = /\/\.(gitignore|gitkeep|keep)$/;

/**
 * The ignored entries in folders that have one of `names`. A folder such as `src/build`, which holds source, is no
 * dependency folder. Neither is a repository inside one, except for its own dependency folders. What another kind of
 * repository tracks is not known, so any folder in its checkout may hold source.
 */
export async function findReinstallable(entries: Entry[], names: readonly string[]): Promise<Reinstallable> {
  const wanted = new Set(names);
  const isNamed = (path: string): boolean => wanted.has(path.slice(path.lastIndexOf("/") + 1));
  const checkouts = new Set<string>();
  const ofGit = new Set<string>();
  await eachPaced(entries, ({ path }) => {
    if (REPOSITORY.test(path)) checkouts.add(parentOf(path));
    if (path.endsWith("/.git")) ofGit.add(parentOf(path));
  });
  const withSource = new Set<string>();
  await eachPaced(entries, ({ path, type, git }) => {
    if (type === "folder" || git === undefined || git === "ignored" || PLACEHOLDER.test(path)) return;
    for (let at = parentOf(path); at && !checkouts.has(at) && !withSource.has(at); at = parentOf(at))
      withSource.add(at);
  });

  /** For each folder in a dependency folder, the outermost one. */
  const around = new Map<string, string>();
  const foreign = new Set<string>();
  await eachPaced(entries, ({ path, type }) => {
    if (type !== "folder" || IN_REPOSITORY.test(path)) return;
    if (!ofGit.has(path) && (checkouts.has(path) || foreign.has(parentOf(path)))) foreign.add(path);
    if (checkouts.has(path)) return;
    const mayHoldSource = withSource.has(path) || foreign.has(path);
    const isDependencyFolder = isNamed(path) && (!mayHoldSource || NEVER_SOURCE.test(path));
    const top = around.get(parentOf(path)) ?? (isDependencyFolder ? path : undefined);
    if (top !== undefined) around.set(path, top);
  });

  const found: Reinstallable = { entries: new Set(), folders: new Set() };
  const holdsMore = new Set<string>();
  await eachPaced(entries.toReversed(), (entry) => {
    const { path, type, git, staged, dropped } = entry;
    const top = around.get(type === "folder" ? path : parentOf(path));
    if (top === undefined || git !== "ignored" || staged || holdsMore.has(path)) {
      if (type !== "deleted") holdsMore.add(parentOf(path));
      return;
    }
    found.entries.add(entry);
    if (!dropped) found.folders.add(top);
  });
  return found;
}
