// Git says the same of an object that is gone and of one that it may not open.
import { WsArchiveError } from "../../report/errors.js";
import { FORBIDDEN, isAmong } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import type { GitRecord } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { eachPaced } from "../../system/threads/pace.js";
import { namesIn } from "../files/disk.js";

const HOLDS_OBJECTS = /^([0-9a-f]{2}|pack)$/;
const OBJECT_FILE = /^([0-9a-f]{38,62}|.*\.(idx|pack))$/;

/**
 * Refuses a repository with objects that this user cannot read. Call it before leaving out what git did not find.
 * `outcome` says what has been done all the same.
 */
export async function requireReadableObjects(commonDir: string, signal?: AbortSignal, outcome = ""): Promise<void> {
  const top = `${commonDir}/objects`;
  for (const folder of namesIn(top).filter((name) => HOLDS_OBJECTS.test(name))) {
    requireAccess(`${top}/${folder}`, fs.constants.R_OK | fs.constants.X_OK, outcome);
    const check = (name: string): unknown =>
      OBJECT_FILE.test(name) && requireAccess(`${top}/${folder}/${name}`, fs.constants.R_OK, outcome);
    await eachPaced(namesIn(`${top}/${folder}`), check, signal);
  }
}

function requireAccess(path: string, mode: number, outcome: string): void {
  try {
    fs.ifPresent(() => fs.access(path, mode));
  } catch (error) {
    if (!isAmong(error, FORBIDDEN)) throw error;
    const message = `${quote(path)} cannot be read, and may hold git objects that the workspace needs${outcome}`;
    throw new WsArchiveError("UNREADABLE", message, "make it readable (chmod or chown)", { paths: [path] });
  }
}

/** For a snapshot that has been taken, and that lacks objects: refuses if they may be there, and only closed to us. */
export async function requireNoneWithheld(record: GitRecord, signal?: AbortSignal, outcome = ""): Promise<void> {
  for (const { shared } of record)
    if (shared?.damaged) await requireReadableObjects(shared.repository, signal, outcome);
}
