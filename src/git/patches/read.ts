// Finds and checks the files of a patch snapshot that xum took by itself. They are only ever read.
import { basename, dirname, join, posix } from "node:path";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { isOurRecord, isXumRecord, STATE_DIR, type XumProjectRecord } from "../../snapshot/xum-record.js";
import * as fs from "../../system/fs.js";
import { isPlainRelative } from "../../system/names.js";
import { decodeSaved } from "../../system/saved.js";
import { tryJson } from "../../system/shape.js";
import { readBytes } from "../files/disk.js";

/** One checkout's record, and the paths of those of its patches that are not empty. */
export interface Patches {
  project: XumProjectRecord;
  committed: string | undefined;
  staged: string | undefined;
  unstaged: string | undefined;
}

const METADATA = "metadata.json";
const LARGEST_METADATA = 1 << 20;

/** The snapshot's folder, if `path` is that folder under any name, its metadata.json, or the session that holds it. */
export function findStateDir(path: string): string | undefined {
  const candidates = [path, join(path, STATE_DIR), ...(basename(path) === METADATA ? [dirname(path)] : [])];
  if (fs.exists(join(path, ".git"))) return undefined;
  return candidates.find(
    (folder) =>
      fs.exists(join(folder, METADATA)) && (basename(folder) === STATE_DIR || isXumRecord(readMetadata(folder))),
  );
}

/** `record` stands in for metadata.json: xum's config holds the same. */
export function readPatches(stateDir: string, record: unknown = readMetadata(stateDir)): Patches[] {
  if (!isXumRecord(record) || record.projects.length === 0) {
    throw damagedPatches(`${quote(join(stateDir, METADATA))} is not a record of version 1`);
  }
  if (isOurRecord(record)) {
    const message = `${quote(stateDir)} holds no patches: its record is of a snapshot in a store`;
    throw new WsArchiveError("USAGE", message, "restore it by its id, with --store and --identity as xum has them");
  }
  const { stateDirPath } = record;
  function locate(named: string | undefined): string | undefined {
    if (named === undefined) return undefined;
    // xum on Windows writes backslashes.
    const name = posix.relative(`/s/${stateDirPath}`, `/s/${named.replaceAll("\\", "/")}`);
    if (!isPlainRelative(name)) throw damagedPatches(`its record names ${quote(named)}, which is outside its folder`);
    const file = join(stateDir, name);
    const stats = fs.ifPresent(() => fs.stat(file));
    if (!stats?.isFile()) throw damagedPatches(`${quote(file)} is missing`);
    return stats.size > 0 ? file : undefined;
  }
  return record.projects.map((project) => ({
    project,
    committed: locate(project.committedPatchPath),
    staged: locate(project.stagedPatchPath),
    unstaged: locate(project.unstagedPatchPath),
  }));
}

export function damagedPatches(problem: string): WsArchiveError {
  const hint = "its patches are plain text: apply what is intact by hand, with git am and git apply --reject";
  return new WsArchiveError("DAMAGED", `the patch snapshot is damaged: ${problem}`, hint);
}

function readMetadata(folder: string): unknown {
  const bytes = readBytes(join(folder, METADATA), LARGEST_METADATA);
  return bytes && tryJson(decodeSaved(bytes));
}
