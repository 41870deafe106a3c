import * as fs from "../fs.js";
import { decodeName } from "../names.js";

/** Every mount point that this process sees, where the system lists them. */
export function mountPoints(): string[] {
  const table = fs.ifPresent(() => fs.readFile("/proc/self/mountinfo"));
  return table ? parseMountInfo(table) : [];
}

export function parseMountInfo(table: Buffer): string[] {
  return decodeName(table)
    .split("\n")
    .flatMap((line) => line.split(" ")[4] ?? [])
    .map((path) =>
      path.replace(/\\([0-7]{3})/g, (_, digits: string) => String.fromCharCode(Number.parseInt(digits, 8))),
    );
}
