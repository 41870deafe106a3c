// File flags, and the ACLs of macOS and the BSDs. Node can neither read nor set them, so there `find` looks.
import { codeOf, type Notice, SYSTEM_LIMITS, WsArchiveError } from "../../report/errors.js";
import { ignoring } from "../../report/expected.js";
import { quote, quoteSome } from "../../report/text.js";
import * as fs from "../fs.js";
import { decodeName } from "../names.js";
import { runProgram } from "../programs.js";
import { platform } from "./current.js";

const STOP_REMOVAL = "uchg,uappnd,schg,sappnd";

/** Names what a snapshot of these folders will lack. With `forRemoval`, refuses a flag that would stop the removal. */
export async function checkFlags(folders: string[], forRemoval: boolean, signal?: AbortSignal): Promise<Notice[]> {
  if (!platform.hasBsdFlags) return [];
  const marked = await find(folders, ["-acl", "-o", "-flags", `+${STOP_REMOVAL},hidden,nodump,opaque,arch`], signal);
  const code = SYSTEM_LIMITS.flags;
  if (!marked) return [{ code, message: "ACLs and file flags, if any, are not saved on this system." }];
  if (marked.length === 0) return [];
  const [locked] = (forRemoval && (await find(folders, ["-flags", `+${STOP_REMOVAL}`], signal))) || [];
  if (locked !== undefined) {
    const message = `${quote(locked)} cannot be removed: it is locked or append-only`;
    const hint = `clear that flag (${platform.clearImmutable}), or take a snapshot without removing the checkout with --keep`;
    throw new WsArchiveError("UNDELETABLE", message, hint, { paths: [locked] });
  }
  const message = `ACLs and file flags are not saved on this system. These have some: ${quoteSome(marked)}.`;
  return [{ code, message, paths: marked.slice(0, 100) }];
}

/**
 * Whether a flag on a folder, or on the one around it, forbids moving it. The folder must have something in it: the
 * system then refuses to remove it either way, and names the flag before it looks inside.
 */
export function isHeldInPlace(folder: string): boolean {
  try {
    fs.rmdir(folder);
    return false;
  } catch (error) {
    if (codeOf(error) === "EIO") throw error;
    return codeOf(error) === "EPERM";
  }
}

/** Undefined if `find` could not answer. */
async function find(folders: string[], test: string[], signal?: AbortSignal): Promise<string[] | undefined> {
  const args = [...folders, "(", ...test, ")", "-print0"];
  const answer = await runProgram("find", args, { signal }).catch(ignoring(["PROGRAM_MISSING"]));
  const found = answer ? decodeName(answer.stdout).split("\0").slice(0, -1) : [];
  return answer?.status === 0 || found.length > 0 ? found : undefined;
}
