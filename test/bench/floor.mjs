// node floor.mjs stat|hash FOLDER...: the least that plain Node needs to look at every entry, or to read and hash
// every file as well, on a thread for each core. It saves nothing and checks nothing.
import { createHash } from "node:crypto";
import { closeSync, lstatSync, openSync, readdirSync, readSync } from "node:fs";
import { availableParallelism } from "node:os";
import { isMainThread, Worker, workerData } from "node:worker_threads";

const { mode, shares, next } = isMainThread ? plan(process.argv.slice(2)) : workerData;
const buffer = Buffer.allocUnsafeSlow(256 << 10);
for (let count = isMainThread ? Math.min(availableParallelism(), 8) : 0; count > 1; count--)
  new Worker(import.meta.filename, { workerData: { mode, shares, next } });
for (let at = Atomics.add(next, 0, 1); at < shares.length; at = Atomics.add(next, 0, 1)) visit(shares[at]);

/** Opens folders until there are enough paths to share out evenly. */
function plan([mode, ...shares]) {
  const open = (path) => (lstatSync(path).isDirectory() ? readdirSync(path).map((name) => `${path}/${name}`) : path);
  for (let depth = 0; depth < 3 && shares.length < 2000; depth++) shares = shares.flatMap(open);
  return { mode, shares, next: new Int32Array(new SharedArrayBuffer(4)) };
}

function visit(path) {
  const stats = lstatSync(path);
  if (stats.isDirectory()) for (const name of readdirSync(path)) visit(`${path}/${name}`);
  if (mode !== "hash" || !stats.isFile()) return;
  const [fd, hash] = [openSync(path, "r"), createHash("sha256")];
  for (let at = 0; at < stats.size; at += buffer.length) hash.update(buffer.subarray(0, readSync(fd, buffer)));
  closeSync(fd);
  hash.digest();
}
