// For each of a project's recent layers, the digest that its file had when all its content was verified.
// Losing this costs time, never data: a layer with no digest here, or with another, is unpacked and verified again.
import { join } from "node:path";
import * as fs from "../system/fs.js";
import { isText, listOf } from "../system/shape.js";
import { digestName, projectsFolder, readJson } from "./layout.js";

/** Twice as many as a project keeps layers for sharing. */
const MOST_DIGESTS = 32;

export function verifiedDigests(store: string, project: string): string[] {
  return readJson(fileOf(store, project), listOf(isText)) ?? [];
}

/** Needs neither a lock nor a sync: a write that is torn or overtaken only loses digests. */
export function noteVerified(store: string, project: string, digests: string[]): void {
  const known = verifiedDigests(store, project);
  if (digests.every((digest) => known.includes(digest))) return;
  const newest = [...new Set([...digests, ...known])].slice(0, MOST_DIGESTS);
  fs.mkdirs(projectsFolder(store), 0o700);
  fs.writeFile(fileOf(store, project), JSON.stringify(newest), "w", 0o600);
}

function fileOf(store: string, project: string): string {
  return join(projectsFolder(store), `${digestName(`project ${project}`)}.verified`);
}
