// What the tool and the adapter share in dealing with a host.

import type { ArchiveOptions, Archiver } from "../index.js";
import { BUSY, ignoring } from "../report/expected.js";
import * as fs from "../system/fs.js";
import { isFinderFile } from "../system/platform/finder.js";

/** Calls a listener of the host's. What is done is done, whatever the listener throws or rejects with. */
export async function tell(listener: () => unknown): Promise<void> {
  try {
    await listener();
  } catch {
    // There is nobody else to tell.
  }
}

/** Makes the refusals that stopping the workspace's processes would not lift. */
export async function requireArchivable(archiver: Archiver, options: ArchiveOptions): Promise<void> {
  await archiver.archive({ ...options, dryRun: true }).catch(ignoring(BUSY));
}

/** Whether a folder with something in it is at the path. */
export function isOccupied(path: string): boolean {
  return (fs.ifPresent(() => fs.readdir(path)) ?? []).some((name) => !isFinderFile(`${path}/${name}`));
}
