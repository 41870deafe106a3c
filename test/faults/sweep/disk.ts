// A small tree in memory: to put it back between trials, and to tell whether a trial ended in a new state.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { normaliser } from "./points.js";

/** Every entry beneath `root`, each folder before what is in it. */
export function readTree(root, folder = "", entries = []) {
  for (const name of fs.readdirSync(root + folder).sort()) {
    const path = `${folder}/${name}`;
    const stats = fs.lstatSync(root + path);
    const target = stats.isSymbolicLink() ? fs.readlinkSync(root + path) : undefined;
    // The large files are holes.
    const isHole = stats.isFile() && stats.blocks === 0 && stats.size > 0;
    const bytes = stats.isFile() && !isHole ? fs.readFileSync(root + path) : undefined;
    entries.push({ path, stats, target, bytes });
    if (stats.isDirectory()) readTree(root, path, entries);
  }
  return entries;
}

export function clearTree(root) {
  for (const name of fs.readdirSync(root)) fs.rmSync(`${root}/${name}`, { recursive: true });
}

/** The store's own folder stays, because the names of its refs come from that folder's inode. */
export function writeTree(root, entries) {
  const store = `${root}/store`;
  const keepsStore = fs.existsSync(store) && entries.some(({ path }) => path === "/store");
  if (keepsStore) clearTree(store);
  for (const name of fs.readdirSync(root))
    if (!keepsStore || name !== "store") fs.rmSync(`${root}/${name}`, { recursive: true });
  const firstNames = new Map();
  for (const { path, stats, target, bytes } of entries) {
    if (firstNames.has(stats.ino)) fs.linkSync(firstNames.get(stats.ino), root + path);
    else if (stats.isDirectory()) fs.mkdirSync(root + path, { mode: stats.mode, recursive: true });
    else if (target !== undefined) fs.symlinkSync(target, root + path);
    else fs.writeFileSync(root + path, bytes ?? "", { mode: stats.mode });
    if (stats.isFile() && !bytes) fs.truncateSync(root + path, stats.size);
    firstNames.set(stats.ino, root + path);
  }
  for (const { path, stats } of entries) fs.lutimesSync(root + path, stats.mtime, stats.mtime);
}

export function hashOf(bytes) {
  return createHash("sha1").update(bytes).digest("hex");
}

/**
 * Equal for two trees that differ only in random names, in recent times, in the log, and in bytes that are random
 * (keys, ciphertext, the index's inode numbers) and that `isUntainted`: they were there before the fault struck.
 */
export function signatureOf(root, entries, isUntainted) {
  const normalise = normaliser(root);
  const lines = entries.map(({ path, stats, target, bytes }) => {
    const time = stats.mtimeMs < Date.UTC(2021, 0) ? stats.mtimeMs : "recent";
    const head = `${normalise(path)} ${stats.mode} ${stats.isFile() && stats.nlink} ${time}`;
    if (!bytes) return `${head} ${target ?? (stats.isFile() && stats.size)}`;
    if (path.endsWith("/log.jsonl")) return head;
    if (isUtf8(bytes) && !bytes.includes(0) && !path.startsWith("/keys/")) return `${head} ${normalise(`${bytes}`)}`;
    return `${head} ${isUntainted(bytes) ? bytes.length > 0 : hashOf(bytes)}`;
  });
  return hashOf(lines.sort().join("\0"));
}
