// Edits to a tree that came out of a snapshot. Anyone may have written it, so no edit passes through a link.
import { damaged } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import { decodeName, encodeName, isWithin } from "../../system/names.js";
import { readLines } from "../files/disk.js";
import type { Job } from "./job.js";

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

/** Puts a file of our own at the top of a staged folder, whatever was there. */
export function replaceStaged(folder: string, name: string, text: string): void {
  fs.ifPresent(() => fs.unlink(`${folder}/${name}`));
  fs.writeFile(`${folder}/${name}`, text, "wx");
}

/** Git may write in a staged private directory only if nothing there can lead it outside. */
export function requireContained({ checkout: { gitDir }, members, staged }: Omit<Job, "repository">): void {
  const isUnused = (path: string): boolean => ["modules", "hooks"].some((name) => isWithin(path, `${gitDir}/${name}`));
  const odd = members.find(({ type, path }) => (type === "symlink" || type === "fifo") && !isUnused(path));
  if (odd) throw damaged(`${quote(odd.path)} is a ${odd.type} where git keeps a file or folder`);
  const table = readLines(`${staged}/reftable/tables.list`).find((name) => name.includes("/"));
  if (table !== undefined) throw damaged(`the reftable ${quote(table)} lies outside its folder`);
}
