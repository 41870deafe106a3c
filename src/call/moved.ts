// A snapshot names its repositories where they were. A restore that finds one elsewhere notes that in the record.

import { dirname } from "node:path";
import { mapRepositories, repositoriesOf } from "../snapshot/git-record.js";
import type { Manifest } from "../snapshot/manifest.js";
import { isWorkspaceId } from "../store/layout.js";
import { readRecord, type WorkspaceRecord } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";
import type { Context } from "./context.js";

/** For each operation, which may open hundreds of one workspace's snapshots. */
const records = new WeakMap<Context["keys"], Map<string, WorkspaceRecord>>();

/** The manifest, with each repository where it was last found. Never write it back. */
export function manifestNow({ store, keys }: Context, manifest: Manifest): Manifest {
  const places = repositoriesOf(manifest.repositories);
  if (places.length === 0 || !isWorkspaceId(manifest.workspace)) return manifest;
  const known = records.get(keys) ?? new Map<string, WorkspaceRecord>();
  const record = known.get(manifest.workspace) ?? readRecord(store, manifest.workspace);
  records.set(keys, known.set(manifest.workspace, record));
  const now = record.snapshots.find(({ id }) => id === manifest.snapshot)?.repositories ?? [];
  const repositories = mapRepositories(manifest.repositories, (path) => {
    const index = places.findIndex((place) => isWithin(path, place));
    const [from = "", to] = [places[index], now[index]];
    return to !== undefined && to !== from && fs.exists(to) ? to + path.slice(from.length) : path;
  });
  return { ...manifest, repositories };
}

/**
 * For a snapshot that was restored into `found`, one for each of its repositories. One that a person `chose` while the
 * old one is still there is only a visit. An old one that is still there stays at the end of the list, for its refs.
 */
export function noteMoved({ snapshots }: WorkspaceRecord, snapshotId: string, found: string[], chose: boolean): void {
  const recorded = snapshots.find(({ id }) => id === snapshotId)?.repositories ?? [];
  for (const [index, to] of found.entries()) {
    const from = recorded[index];
    if (from === undefined || from === to || (chose && fs.exists(from))) continue;
    for (const line of snapshots.filter(({ repositories }) => repositories.includes(from))) {
      const moved = line.repositories.map((path) => (path === from ? to : path));
      line.repositories = [...new Set(fs.exists(from) ? [...moved, from] : moved)];
      line.repository &&= [from, dirname(from)].includes(line.repository)
        ? to.replace(/\/\.git$/, "")
        : line.repository;
    }
  }
}
