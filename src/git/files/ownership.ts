// What we create in a repository must serve its owner and its group, whoever we are and whatever the umask is.
import { dirname } from "node:path";
import { succeeds } from "../../report/expected.js";
import * as fs from "../../system/fs.js";
import { settingOf } from "./config.js";
import type { Repository } from "./disk.js";

/** The owner of `path`, if we are root and the owner is not. */
export function otherOwner(path: string): { uid: number; gid: number } | undefined {
  const stats = process.geteuid?.() === 0 ? fs.ifPresent(() => fs.stat(path)) : undefined;
  return stats?.uid ? { uid: Number(stats.uid), gid: Number(stats.gid) } : undefined;
}

/** Gives a file or folder that we have just made the owner and the mode that the owner's git would have given it. */
export function adopt(repository: Repository, path: string): void {
  const owner = otherOwner(repository.commonDir);
  if (owner) fs.lchown(path, owner.uid, owner.gid);
  const stats = fs.lstat(path);
  const before = Number(stats.mode & 0o7777n);
  const { bits, isExact } = sharing(repository);
  let mode = (isExact ? before & ~0o777 : before) | bits | 0o600;
  if (stats.isDirectory()) mode |= ((mode & 0o444) >> 2) | (bits & 0o060 ? 0o2000 : 0);
  else if (/\.(pack|idx|rev)$/.test(path)) mode &= ~0o222;
  if (mode !== before && !stats.isSymbolicLink()) fs.chmod(path, mode);
}

/** Makes a folder and its missing parents, and adopts each. */
export function makeFolders(repository: Repository, path: string): void {
  if (fs.exists(path)) return;
  makeFolders(repository, dirname(path));
  if (succeeds(["EEXIST"], () => fs.mkdir(path))) adopt(repository, path);
}

export function writeAdopted(repository: Repository, path: string, text: string): void {
  fs.writeFile(path, text);
  adopt(repository, path);
}

/** The permission bits that `core.sharedRepository` asks for. A number gives them exactly; a word adds to the umask's. */
function sharing({ settings }: Repository): { bits: number; isExact: boolean } {
  const value = settingOf(settings, "core.sharedrepository") ?? "";
  if (/^(group|true|yes|on|0*1)$/i.test(value)) return { bits: 0o660, isExact: false };
  if (/^(all|world|everybody|0*2)$/i.test(value)) return { bits: 0o664, isExact: false };
  const bits = /^[0-7]+$/.test(value) ? Number.parseInt(value, 8) & 0o666 : 0;
  return { bits, isExact: bits !== 0 };
}
