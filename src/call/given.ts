// Paths as a caller gives them.
import { codeOf, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import * as fs from "../system/fs.js";

/** The one spelling of a path that a caller gave. */
export function givenPath(path: string): string {
  const unusable = (problem: string): WsArchiveError =>
    new WsArchiveError("USAGE", `${quote(path)} ${problem}`, "give the path of a folder");
  if (path === "" || path.includes("\0")) throw unusable("is not a path");
  try {
    return fs.canonical(path);
  } catch (error) {
    if (codeOf(error) === "ELOOP") throw unusable("is a loop of links");
    throw codeOf(error) === "ENAMETOOLONG" ? unusable("is too long for a path") : error;
  }
}

export function noSuchPath(
  path: string,
  hint = "check the path; ws-archive list shows what is archived",
  olderIn?: string,
): WsArchiveError {
  return new WsArchiveError("NO_SUCH_PATH", `${quote(path)} does not exist`, hint, { paths: [path], olderIn });
}
