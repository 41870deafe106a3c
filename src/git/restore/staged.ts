// Edits to a tree that came out of a snapshot. Anyone may have written it, so no edit passes through a link.
import { damaged } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import { decodeName, encodeName, isWithin, parentOf } from "../../system/names.js";
import { readLines } from "../files/disk.js";
import { otherOwner } from "../files/ownership.js";
import { type AttachJob, temporaryName } from "./job.js";

/** What is at `relative` beneath `top`, if the way there leads through real folders alone. */
export function plainStats(top: string, relative: string): fs.Stats | undefined {
  let path = top;
  let stats = fs.ifPresent(() => fs.lstat(path));
  for (const name of relative.split("/").filter(Boolean)) {
    if (!stats?.isDirectory()) return undefined;
    path += `/${name}`;
    stats = fs.ifPresent(() => fs.lstat(path));
  }
  return stats;
}

/** Changes a regular file in place, keeping its hard links, mode, owner and mtime. Anything else is left alone. */
export function editStaged(top: string, relative: string, edit: (text: string) => string): void {
  const stats = plainStats(top, relative);
  if (!stats?.isFile()) return;
  const path = `${top}/${relative}`;
  const before = decodeName(fs.readFile(path));
  const after = edit(before);
  if (after === before) return;
  const mode = Number(stats.mode & 0o7777n);
  if (!(mode & 0o200)) fs.chmod(path, mode | 0o200);
  fs.writeFile(path, encodeName(after));
  if (!(mode & 0o200)) fs.chmod(path, mode);
  fs.setMtime(path, Number(stats.mtimeNs / 1000n));
}

/** Points a symbolic link elsewhere, keeping its owner and mtime. */
export function retarget(path: string, target: string): void {
  const { uid, gid, mtimeNs } = fs.lstat(path);
  fs.unlink(path);
  fs.symlink(target, path);
  if (process.geteuid?.() === 0) fs.lchown(path, Number(uid), Number(gid));
  fs.setMtime(path, Number(mtimeNs / 1000n));
}

/** Puts a file of our own at the top of a staged folder, whatever was there. It is as open as the folder. */
export function replaceStaged(folder: string, name: string, text: string): void {
  const path = `${folder}/${name}`;
  fs.ifPresent(() => fs.unlink(path));
  fs.writeFile(path, text, "wx");
  fs.chmod(path, Number(fs.stat(folder).mode & 0o666n) | 0o600);
  const owner = otherOwner(folder);
  if (owner) fs.lchown(path, owner.uid, owner.gid);
}

/**
 * Runs steps in which git writes in a staged private directory. Its links and pipes are out of the way meanwhile, as
 * they could lead git outside or block it. What root's git makes there goes to the directory's owner.
 */
export async function withGitIn(job: Omit<AttachJob, "repository">, steps: () => Promise<void>): Promise<void> {
  const { checkout, members, staged, token, notices } = job;
  const odd = members
    .filter(({ type, path }) => (type === "symlink" || type === "fifo") && isWithin(path, checkout.gitDir))
    .map(({ path }) => path.slice(checkout.gitDir.length + 1))
    .filter((name) => !/^(modules|hooks)(\/|$)/.test(name) && plainStats(staged, name)?.isFile() === false);
  const aside = (index: number): string => `${staged}/${temporaryName(token, `link-${index}`)}`;
  for (const [index, name] of odd.entries()) {
    fs.rename(`${staged}/${name}`, aside(index));
    // With core.preferSymlinkRefs, HEAD is a link to its branch.
    const ref = name === "HEAD" && fs.lstat(aside(index)).isSymbolicLink() ? fs.readlink(aside(index)) : undefined;
    if (ref !== undefined) replaceStaged(staged, "HEAD", `ref: ${ref}\n`);
  }
  const table = readLines(`${staged}/reftable/tables.list`).find((name) => name.includes("/"));
  if (table !== undefined) throw damaged(`the reftable ${quote(table)} lies outside its folder`);
  await steps();
  for (const [index, name] of odd.entries()) {
    if (plainStats(staged, parentOf(name))?.isDirectory() && !fs.exists(`${staged}/${name}`)) {
      fs.rename(aside(index), `${staged}/${name}`);
      continue;
    }
    fs.unlink(aside(index));
    const message = `The link ${quote(name)} in the worktree's git directory gave way to git's own file or folder.`;
    notices.push({ code: "git-link-replaced", message });
  }
  const owner = otherOwner(staged);
  if (owner) handOver(staged, owner);
}

/** A private directory that was saved from a read-only repository is of no use to git until it can be written to. */
export function makeWritable(privateDir: string): void {
  if (!fs.exists(privateDir) || fs.lstat(privateDir).mode & 0o200n) return;
  const open = (path: string): void => {
    const stats = fs.lstat(path);
    if (stats.isFile() || stats.isDirectory()) fs.chmod(path, Number(stats.mode & 0o7777n) | 0o200);
  };
  const openAllIn = (folder: string): void => {
    for (const path of fs.readdir(folder).map((name) => `${folder}/${name}`)) {
      if (fs.lstat(path).isDirectory()) openAllIn(path);
      open(path);
    }
  };
  // The top goes last: after a kill, it tells that the rest is done.
  openAllIn(privateDir);
  open(privateDir);
}

function handOver(path: string, owner: { uid: number; gid: number }): void {
  const stats = fs.lstat(path);
  if (stats.uid === 0n) fs.lchown(path, owner.uid, owner.gid);
  if (stats.isDirectory()) for (const name of fs.readdir(path)) handOver(`${path}/${name}`, owner);
}
