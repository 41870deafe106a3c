// The Finder drops a .DS_Store into any folder that it shows. It holds window positions and no work. Macs also reach
// the disks of other systems, so this applies everywhere.
import * as fs from "../fs.js";

const FINDER_FILE = ".DS_Store";

/** Whether `path` is a folder that is empty, or holds only the Finder's file. False for a link to one. */
export function isVacantFolder(path: string): boolean {
  if (!fs.ifPresent(() => fs.lstat(path))?.isDirectory()) return false;
  return fs.readdir(path).every((name) => isFinderFile(`${path}/${name}`));
}

/** Removes a folder that is vacant in that sense. Returns whether it is gone. */
export function rmdirIfVacant(path: string): boolean {
  if (fs.rmdirIfEmpty(path)) return true;
  const [only, ...more] = fs.ifPresent(() => fs.readdir(path)) ?? [];
  if (more.length === 0 && isFinderFile(`${path}/${only}`)) fs.ifPresent(() => fs.unlink(`${path}/${only}`));
  return fs.rmdirIfEmpty(path);
}

/** Some disks that fold case list every name in lower case. */
export function isFinderFile(path: string): boolean {
  const hasName = path.endsWith(`/${FINDER_FILE}`) || path.endsWith(`/${FINDER_FILE.toLowerCase()}`);
  return hasName && fs.ifPresent(() => fs.lstat(path.slice(0, -FINDER_FILE.length) + FINDER_FILE))?.isFile() === true;
}
