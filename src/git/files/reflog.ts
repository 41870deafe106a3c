// Reads a reflog.
import type { RefFormat } from "../../snapshot/git-record.js";
import { gitLines, ifDeclined } from "../run.js";
import { readLines } from "./disk.js";

export interface ReflogEntry {
  /** Where the ref pointed afterwards. */
  oid: string;
  /** Milliseconds since 1970. */
  time: number;
  message: string;
}

const IN_FILE = /^[0-9a-f]+ ([0-9a-f]+) [^\t]*> (\d+) [+-]\d+\t?(.*)$/s;
const FROM_GIT = /^([0-9a-f]+) \S*@\{(\d+)\} (.*)$/s;

/** Oldest first. `gitDir` is the directory that holds the ref: the private one for HEAD, else the common one. */
export async function readReflog(
  gitDir: string,
  format: RefFormat,
  ref: string,
  signal?: AbortSignal,
): Promise<ReflogEntry[]> {
  if (format === "files") return parse(readLines(`${gitDir}/logs/${ref}`), IN_FILE);
  // No plumbing command prints a reflog. These flags turn off all that a repository's settings could make this one run.
  const flags = ["--no-show-signature", "--no-notes", "--no-patch", "--no-mailmap", "--date=unix"];
  const args = ["log", "--walk-reflogs", ...flags, "--format=%H %gd %gs", ref, "--"];
  return parse(await gitLines(args, { gitDir, signal }).catch(ifDeclined(() => [])), FROM_GIT).reverse();
}

function parse(lines: string[], pattern: RegExp): ReflogEntry[] {
  return lines.flatMap((line) => {
    const [, oid, seconds, message = ""] = pattern.exec(line) ?? [];
    return oid === undefined ? [] : { oid, time: Number(seconds) * 1000, message };
  });
}
