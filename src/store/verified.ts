// The digests that layers' files had when all their content was verified, the most recent first.
// Losing them costs time, never data: a layer whose digest is not here is unpacked and verified again.
import { join } from "node:path";
import * as fs from "../system/fs.js";
import { isText, listOf } from "../system/shape.js";
import { projectsFolder, readJson } from "./layout.js";

const MOST_DIGESTS = 500;

export function verifiedDigests(store: string): string[] {
  return readJson(fileOf(store), listOf(isText)) ?? [];
}

/** Needs neither a lock nor a sync: a write that is torn or overtaken only loses digests. */
export function noteVerified(store: string, digests: string[]): void {
  const known = verifiedDigests(store);
  const recent = known.slice(0, MOST_DIGESTS / 2);
  if (digests.every((digest) => recent.includes(digest))) return;
  try {
    fs.mkdirs(projectsFolder(store), 0o700);
    fs.writeFile(
      fileOf(store),
      JSON.stringify([...new Set([...digests, ...known])].slice(0, MOST_DIGESTS)),
      "w",
      0o600,
    );
  } catch {
    // A full disk must not stop a removal that would free it.
  }
}

function fileOf(store: string): string {
  return join(projectsFolder(store), "verified");
}
