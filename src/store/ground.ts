// The folder in which an operation works beside a root. A journal records it, because the absence of a hidden sibling
// proves nothing while that folder is on a disk that is not mounted.
import { dirname } from "node:path";
import * as fs from "../system/fs.js";
import { isText, shape } from "../system/shape.js";
import { folderIdOf } from "./checkouts.js";

export interface Ground {
  folder: string;
  /** See `folderIdOf`. An empty mount point has the disk's path, but another id. */
  id: string;
  device: string;
}

export const isGround = shape<Ground>({ folder: isText, id: isText, device: isText });

/** The closest folder above a root that is there, other than those that the operation `made` and may remove again. */
export function groundOf(root: string, made: readonly string[]): Ground {
  let folder = fs.nearestExisting(dirname(root));
  while (made.includes(folder)) folder = dirname(folder);
  return { folder, id: folderIdOf(folder) ?? "", device: deviceAt(folder) };
}

/** The device that the folder is on, or would be made on. */
export function deviceAt(folder: string): string {
  return String(fs.lstat(fs.nearestExisting(folder)).dev);
}
