// The table of mounts, where the system gives one.
import * as fs from "../fs.js";
import { decodeName, isWithin } from "../names.js";
import { platform } from "./current.js";

export interface Mount {
  /** The same for every mount of one file system. */
  device: string;
  /** The folder of that file system which is mounted: `/`, unless this is a bind mount or a subvolume. */
  root: string;
  point: string;
  /** Of an overlay: the folders of its read-only layers, as whoever mounted it saw them. */
  lowerLayers: string[];
}

export function listMounts(): Mount[] {
  const table = platform.hasProc ? fs.ifPresent(() => fs.readFile("/proc/self/mountinfo")) : undefined;
  return table ? parseMountInfo(table) : [];
}

export function mountPoints(): string[] {
  return listMounts().map(({ point }) => point);
}

/** The mount that a canonical path is on. A later mount hides an earlier one. */
export function mountOf(path: string, mounts: Mount[]): Mount | undefined {
  return mounts
    .filter(({ point }) => isWithin(path, point))
    .sort((a, b) => a.point.length - b.point.length)
    .at(-1);
}

export function parseMountInfo(table: Buffer): Mount[] {
  return decodeName(table)
    .split("\n")
    .flatMap((line) => {
      const [, , device = "", root = "", point, ...rest] = line.split(" ");
      if (point === undefined) return [];
      const lowerLayers = [...(rest.at(-1) ?? "").matchAll(/(?:^|,)lowerdir\+?=([^,]*)/g)]
        .flatMap(([, folders = ""]) => folders.split(":"))
        .map(unescaped);
      return { device, root: unescaped(root), point: unescaped(point), lowerLayers };
    });
}

function unescaped(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, digits: string) => String.fromCharCode(Number.parseInt(digits, 8)));
}
