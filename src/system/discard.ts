// The one recursive deletion. It is only for what this program made and never put in place.
import * as fs from "./fs.js";

/** Removes a file or a folder, if it is there. It follows no link. */
export async function removeOurs(path: string): Promise<void> {
  const stats = fs.ifPresent(() => fs.lstat(path));
  if (!stats) return;
  if (!stats.isDirectory()) return fs.unlinkLarge(path);
  if ((stats.mode & 0o700n) !== 0o700n) fs.chmod(path, 0o700);
  for (const name of fs.readdir(path)) await removeOurs(`${path}/${name}`);
  fs.rmdir(path);
}
