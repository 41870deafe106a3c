// Trees declared as data. In a name, the lone surrogate U+DC00 plus a byte stands for that byte.
import { execFileSync } from "node:child_process";
import { createCipheriv } from "node:crypto";
import { chmodSync, lchownSync, linkSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const AWKWARD_NAMES = [
  ...[" ", "two  spaces ", "new\nline", "tab\there", "cr\r", "\x1b[31mred", "\x7f", "back\\slash", `"quoted'`],
  ...["-rf", "--", "*", "?", "[a]", "$(x)", "`x`", "#", "!", "~", ":colon", "a=b", "%2f", "...", ". ", "CON"],
  ...["\u00e9", "e\u0301", "日本語", "🙂", "\u202egnp.exe", "\ufeffbom", "\ufffd", "Case", "case"],
  ...["\udcff", "caf\udce9", "\udcc0\udcaf", "\udced\udca0\udc80", "\udcf0\udc9f", "é\udcff🙂"],
  ...["__proto__", "constructor", "manifest.json", "entries.000000.jsonl", "files", "PaxHeader", "app.asar"],
  ...[93, 94, 95, 99, 100, 101, 155, 156, 255].map((length) => "n".repeat(length)),
  "é".repeat(127),
  "\udcfe".repeat(255),
];

/**
 * Makes `tree` in `dir`. A value is a file's content, or an object with one of `content`, `folder`, `symlink`,
 * `hardLink` and `pipe`, and any of `mode`, `owner`, `xattrs`, `acl`, and `mtime` as seconds in text.
 */
export function plant(dir, tree) {
  const later = [];
  mkdirSync(dir, { recursive: true });
  for (const [name, value] of Object.entries(tree)) {
    const spec = typeof value === "string" || Buffer.isBuffer(value) ? { content: value } : value;
    const path = bytesOf(join(dir, name));
    const word = `$'${path.toString("hex").replace(/../g, "\\x$&")}'`;
    mkdirSync(spec.folder ? path : bytesOf(dirname(join(dir, name))), { recursive: true });
    if (spec.symlink !== undefined) symlinkSync(bytesOf(spec.symlink), path);
    else if (spec.hardLink !== undefined) linkSync(bytesOf(join(dir, spec.hardLink)), path);
    else if (spec.pipe) bash(`mkfifo ${word}`);
    else if (!spec.folder) writeFileSync(path, spec.content ?? "content");
    later.unshift({ ...spec, path, word });
  }
  for (const { path, word, owner, xattrs = {}, acl, mode } of later) {
    if (owner) lchownSync(path, ...owner);
    for (const [name, value] of Object.entries(xattrs)) {
      bash(`setfattr -h -n '${name}' ${value.length ? `-v 0x${Buffer.from(value).toString("hex")}` : ""} ${word}`);
    }
    if (acl) bash(`setfacl -m ${acl} ${word}`);
    if (mode !== undefined) chmodSync(path, mode);
  }
  const timed = later.filter(({ mtime }) => mtime !== undefined);
  if (timed.length > 0) bash(timed.map(({ mtime, word }) => `touch -h -d @${mtime} ${word}`).join("\n"));
}

export function bytesOf(name) {
  const pieces = name.split(/([\udc80-\udcff])/u);
  return Buffer.concat(pieces.map((piece, at) => (at % 2 ? Buffer.of(piece.charCodeAt(0)) : Buffer.from(piece))));
}

/** Bytes that do not compress, the same for the same seed. */
export function noise(size, seed = 0) {
  const key = Buffer.alloc(16);
  key.writeUInt32LE(seed);
  return createCipheriv("aes-128-ctr", key, key).update(Buffer.alloc(size));
}

/** A tree with an entry for each item: `entry` gives its name and value. */
export const treeOf = (items, entry) => Object.fromEntries(items.map(entry));
export const upTo = (count) => Array.from({ length: count }, (_, index) => index);

const bash = (script) => execFileSync("bash", ["-e"], { input: script });
