// File names are bytes. In memory they are strings in which each byte that is not part of valid UTF-8
// stands as a lone surrogate, U+DC80 to U+DCFF, so that every name survives the round trip.
import { isUtf8 } from "node:buffer";

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let name = "";
  for (let at = 0; at < bytes.length; ) {
    const lead = bytes[at] as number;
    const sequence = bytes.subarray(at, at + (lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4));
    const valid = isUtf8(sequence);
    name += valid ? sequence.toString() : String.fromCharCode(0xdc00 + lead);
    at += valid ? sequence.length : 1;
  }
  return name;
}

export function encodeName(name: string): Buffer {
  if (name.isWellFormed()) return Buffer.from(name);
  // Any other lone surrogate becomes U+FFFD, so that none can spell a slash, a dot or a NUL.
  const parts = name.split(/([\udc80-\udcff])/u);
  return Buffer.concat(parts.map((part, at) => (at % 2 ? Buffer.of(part.charCodeAt(0)) : Buffer.from(part))));
}

/** The same for all names that a disk which folds case and Unicode form may take for one. */
export function foldName(name: string): string {
  return name.normalize("NFD").toUpperCase().toLowerCase().normalize("NFD");
}

/** Other ways to write a name, which lead to its file only on a disk that folds case or Unicode form. */
export function otherSpellings(name: string): string[] {
  const swap = (letter: string): string =>
    letter === letter.toUpperCase() ? letter.toLowerCase() : letter.toUpperCase();
  const otherCase = name.replace(/[a-z]/i.test(name) ? /[a-z]/i : /[\p{Lu}\p{Ll}]/gu, swap);
  return [otherCase, name.normalize("NFD"), name.normalize("NFC")].filter((other) => other !== name);
}

/** What precedes the last slash, or "" if there is none. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

/** Makes a function of a path from one of its parent, which it calls only when the parent is not the last one's. */
export function byParent<T>(look: (parent: string) => T): (path: string) => T {
  let [start, found]: [string, T?] = ["\0"];
  return (path) => {
    if (path.slice(0, start.length) !== start || path.includes("/", start.length)) {
      const parent = parentOf(path);
      [start, found] = [`${parent}/`, look(parent)];
    }
    return found as T;
  };
}

/** Whether `path` is `folder` or lies beneath it. Both must be normalised. */
export function isWithin(path: string, folder: string): boolean {
  if (path.length <= folder.length) return path === folder;
  // On long paths this is several times as quick as `startsWith`.
  return (path[folder.length] === "/" || folder === "/") && path.slice(0, folder.length) === folder;
}

/** Whether a relative path stays beneath the folder it is joined to: no empty, `.` or `..` part, and no NUL. */
export function isPlainRelative(path: string): boolean {
  // A second spelling of the same bytes would pass for another path.
  if (!path.isWellFormed() && decodeName(encodeName(path)) !== path) return false;
  return !/(^|\/)\.{0,2}(\/|$)/.test(path) && !path.includes("\0");
}

export function isPlainAbsolute(path: string): boolean {
  return path.startsWith("/") && isPlainRelative(path.slice(1));
}
