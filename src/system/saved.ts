// Small files that people write by hand, read as their editors and shells save them.

import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { codeOf, type WsArchiveError } from "../report/errors.js";
import { FORBIDDEN, isAmong, MISSING } from "../report/expected.js";
import * as fs from "./fs.js";

const LARGEST = 1024 * 1024;

/**
 * The file's bytes, or undefined if nothing is at `path`. For one that cannot be used it throws what `fail` makes
 * of the problem, which is worded to follow the file's name.
 */
export function readSaved(path: string, fail: (problem: string) => WsArchiveError): Buffer | undefined {
  try {
    // Without O_NONBLOCK, opening a named pipe waits for a writer.
    return fs.withFile(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK, (fd) => {
      const stats = fs.fstat(fd);
      if (!stats.isFile()) throw fail(stats.isDirectory() ? "is a folder" : "is not a regular file");
      if (stats.size > LARGEST) throw fail("is larger than 1 MiB");
      const bytes = Buffer.alloc(Number(stats.size));
      return bytes.subarray(0, fs.readAt(fd, bytes, 0));
    });
  } catch (error) {
    if (isAmong(error, FORBIDDEN)) throw fail("cannot be read: permission denied");
    if (codeOf(error) === "ELOOP") throw fail("is a loop of links");
    if (!isAmong(error, MISSING)) throw error;
    if (fs.ifPresent(() => fs.lstat(path))?.isSymbolicLink()) throw fail("is a link to a file that is not there");
    return undefined;
  }
}

/** UTF-8, or what a byte order mark says. Every line ends in LF; joining two files leaves a mark at the start of one. */
export function decodeSaved(bytes: Uint8Array): string {
  return legacyHookDecode(bytes)
    .replace(/\r\n?/g, "\n")
    .replace(/^\ufeff+/gm, "");
}
