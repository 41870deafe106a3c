// A digest of a snapshot's or a layer's file as it lies on disk, taken on all cores. It tells of damage and of a swap,
// and is kept where the store's writer could change it anyway. So each range gets GCM's 128-bit checksum, which on a
// processor without SHA instructions is ten times as quick as SHA-256.
import { createCipheriv, hash } from "node:crypto";
import * as fs from "../system/fs.js";
import type { Job } from "../system/threads/job.js";
import { forEachAtOnce, type Work } from "../system/threads/work.js";

const RANGE_BYTES = 32 << 20;

let scratch: Buffer | undefined;

export const digestRangeJob: Job<{ fd: number; start: number }, string> = {
  name: "digest-range",
  isLean: true,
  run({ fd, start }) {
    const checksum = createCipheriv("aes-256-gcm", Buffer.alloc(32), Buffer.alloc(12));
    scratch ??= Buffer.allocUnsafeSlow(256 << 10);
    for (let at = start; at < start + RANGE_BYTES; at += scratch.length) {
      const count = fs.readAt(fd, scratch, at);
      checksum.setAAD(scratch.subarray(0, count));
      if (count < scratch.length) break;
    }
    checksum.final();
    return checksum.getAuthTag().toString("hex");
  },
};

/** The SHA-256 of `name` and of the checksum of each 32 MiB, so that one file's digest never vouches for another name. */
export async function digestOf(fd: number, name: string, work: Work): Promise<string> {
  const size = Number(fs.fstat(fd).size);
  const ranges = Array.from({ length: Math.ceil(size / RANGE_BYTES) }, () => "");
  await forEachAtOnce(work, ranges.keys(), async (index) => {
    const start = index * RANGE_BYTES;
    ranges[index] = await work.pool.run(digestRangeJob, { fd, start }, { bytes: (size - start) / 8 });
  });
  return hash("sha256", [name, ...ranges].join());
}
