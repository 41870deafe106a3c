// Finds the linked worktrees that some folders stand for. A main checkout is never among them.
import type { Context } from "../call/context.js";
import { givenPath, noSuchPath } from "../call/given.js";
import { enclosingCheckout, findRepository } from "../git/index.js";
import { type LinkedWorktree, linkedWorktreeAt, type Registered, registeredWorktrees } from "../git/worktrees.js";
import { WsArchiveError } from "../report/errors.js";
import { UNSEEN, unless } from "../report/expected.js";
import { quote } from "../report/text.js";
import * as fs from "../system/fs.js";
import { eachPaced } from "../system/threads/pace.js";

/** Not searched for repositories: packages, and a checkout that is being archived or restored. */
const PASSED_OVER = /^(node_modules|\.ws-(archive|restore)-.*)$/;

/**
 * A repository stands for all its linked worktrees, a linked worktree for itself, and any other folder for what is
 * found below it. With no folder given, it is the repository around the current one, or else what is below that.
 */
export async function findWorktrees(context: Context, dirs: string[] | undefined): Promise<Registered> {
  const folders = givenFolders(dirs);
  const around = dirs?.length ? undefined : repositoryAround(folders[0] as string);
  const found = new Map<string, LinkedWorktree>();
  const missing = new Set<string>();
  function addRepository(commonDir: string): void {
    const registered = registeredWorktrees(commonDir);
    for (const worktree of registered.worktrees) found.set(worktree.path, worktree);
    for (const path of registered.missing) missing.add(path);
  }
  function search(folder: string): void {
    const worktree = linkedWorktreeAt(folder);
    const commonDir = findRepository(folder);
    if (worktree) found.set(folder, worktree);
    else if (commonDir !== undefined) addRepository(commonDir);
    else {
      for (const name of fs.readdir(folder)) {
        const path = `${folder === "/" ? "" : folder}/${name}`;
        if (!PASSED_OVER.test(name) && unless(UNSEEN, () => fs.lstatQuickly(path))?.isDirectory()) folders.push(path);
      }
    }
  }
  if (around !== undefined) addRepository(around);
  // The repository around it may be one for a home folder's dotfiles, with projects below.
  if (found.size === 0) await eachPaced(folders, (folder) => unless(UNSEEN, () => search(folder)), context.signal);
  return { worktrees: [...found.values()], missing: [...missing] };
}

/** The common directory of the repository that a folder belongs to, at any depth. */
export function repositoryAround(folder: string): string | undefined {
  const own = findRepository(folder);
  const top = own === undefined ? enclosingCheckout(folder) : undefined;
  return top === undefined ? own : findRepository(top);
}

/** The folders that a caller named, or else the current one. */
export function givenFolders(dirs: string[] | undefined): string[] {
  return (dirs?.length ? dirs : ["."]).map((dir) => {
    const path = givenPath(dir);
    if (!fs.exists(path)) throw noSuchPath(path, "name a repository, or a folder that holds some");
    if (fs.stat(path).isDirectory()) return path;
    throw new WsArchiveError("NOT_A_FOLDER", `${quote(path)} is not a folder`, "name a repository", { paths: [path] });
  });
}
