// Recursive deletion, only for a folder that a restore made and never put in place. The snapshot has all of it.
import * as fs from "../system/fs.js";
import type { Job } from "../system/threads/job.js";
import type { Pool } from "../system/threads/pool.js";

export const discardJob: Job<string, void> = { name: "discard", run: discard };

export async function discardStaging(pool: Pool, location: string): Promise<void> {
  if (fs.exists(location)) await pool.run(discardJob, location, { entries: Number.POSITIVE_INFINITY });
}

function discard(path: string): void {
  const stats = fs.lstat(path);
  if (!stats.isDirectory()) {
    fs.unlink(path);
    return;
  }
  if ((stats.mode & 0o700n) !== 0o700n) fs.chmod(path, 0o700);
  for (const name of fs.readdir(path)) discard(`${path}/${name}`);
  fs.rmdir(path);
}
