import { randomBytes } from "node:crypto";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { beginPhase, type Context } from "../call/context.js";
import { unwrapperOf } from "../call/open.js";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { withArchiveFile } from "../snapshot/archive-file.js";
import type { LayerManifest, Manifest } from "../snapshot/manifest.js";
import { headerOfFile, LONGEST_HEADER } from "../snapshot/payload.js";
import { compareSnapshotIds } from "../store/layout.js";
import { notSynced } from "../store/placeholders.js";
import * as fs from "../system/fs.js";
import type { Work } from "../system/threads/work.js";
import { blame, faultOfFile } from "./checks.js";
import { stemOf } from "./names.js";
import { PART_BYTES, type Remote, type RemoteFile } from "./remote.js";
import { copyOut } from "./transfer.js";

export interface RemoteSnapshot {
  workspaceId: string;
  id: string;
  /** Never empty. Each change of keys, repack and `slim` that was pushed adds one; the last pushed comes first. */
  objects: RemoteFile[];
}

/** How much of each end of an object to fetch for its manifest: enough for nearly all, then for any. */
const END_BYTES = [256 << 10, 64 << 20];

/** The snapshots whose names begin with `start`, those of a workspace oldest first. */
export async function listSnapshots(remote: Remote, start: string): Promise<RemoteSnapshot[]> {
  return snapshotsAmong(await remote.list(start));
}

export function snapshotsAmong(objects: RemoteFile[]): RemoteSnapshot[] {
  const snapshots = new Map<string, RemoteSnapshot>();
  for (const object of objects.toSorted((a, b) => (b.time ?? 0) - (a.time ?? 0))) {
    const { workspaceId = "", id } = object;
    const snapshot = snapshots.get(`${id} ${workspaceId}`) ?? { workspaceId, id, objects: [] };
    snapshot.objects.push(object);
    snapshots.set(`${id} ${workspaceId}`, snapshot);
  }
  return [...snapshots.values()].sort(
    (a, b) => compareSnapshotIds(a.id, b.id) || (a.workspaceId < b.workspaceId ? -1 : 1),
  );
}

/** Tries the objects in turn. If none will do, cold storage says most, then damage, then a key that does not fit. */
export async function withAnyObject<T>(
  remote: Remote,
  objects: RemoteFile[],
  use: (object: RemoteFile) => Promise<T>,
): Promise<T> {
  const faults: WsArchiveError[] = [];
  for (const object of objects) {
    try {
      if (object.placeholder !== undefined) throw notSynced(remote.url + object.placeholder);
      return await use(object);
    } catch (error) {
      faults.push(remoteFault(error, remote.url + object.name));
    }
  }
  throw faults.find(({ code }) => code === "REMOTE_COLD") ?? faults.find(({ kind }) => kind === "damaged") ?? faults[0];
}

export interface Download {
  /** A temporary name, which the caller clears. */
  path: string;
  /** Throws if what has arrived will not do. */
  check(object: RemoteFile): Promise<unknown>;
  /** The default is a phase of its own. */
  work?: Work;
}

/** The one way that a remote's file comes to this disk. Returns the first of the objects that passes the check. */
export function download(
  context: Context,
  remote: Remote,
  objects: RemoteFile[],
  { path, check, work }: Download,
): Promise<RemoteFile> {
  fs.mkdirs(dirname(path), 0o700);
  return withAnyObject(remote, objects, async (object) => {
    // A look at its header saves the download of a large object that is for other keys.
    if (object.size > PART_BYTES) {
      await copyOut(remote, { ...object, size: LONGEST_HEADER }, path, context);
      await requireOpens(context, path);
    }
    await copyOut(remote, object, path, work ?? beginPhase(context, "download", 0, object.size));
    await check(object);
    return object;
  });
}

export async function downloadLayer(context: Context, remote: Remote, id: string, how: Download): Promise<RemoteFile> {
  const objects = await remote.list(stemOf({ id }));
  if (objects.length === 0) throw lacking(remote, `the shared layer ${id}`);
  return download(context, remote, objects, how);
}

export async function requireOpens(context: Context, path: string): Promise<void> {
  await unwrapperOf(context)(headerOfFile(path));
}

export function lacking({ url }: Remote, what: string): WsArchiveError {
  const hint = "put a copy back there; on a machine that still has the snapshot, ws-archive push sends it again";
  return new WsArchiveError("DAMAGED", `${what} is missing from ${quote(url)}`, hint);
}

export function remoteFault(error: unknown, url: string): WsArchiveError {
  const hint = "on a machine that still has the snapshot, ws-archive push --verify sends it again";
  return blame(faultOfFile(error), quote(url), hint);
}

/** Reads an object's manifest from its two ends, which go into a temporary file with a hole between them. */
export async function peek(context: Context, remote: Remote, object: RemoteFile): Promise<Manifest | LayerManifest> {
  const { name, size } = object;
  const path = join(tmpdir(), `ws-archive-${randomBytes(8).toString("hex")}.age`);
  const fd = fs.open(path, "wx", 0o600);
  try {
    for (let tries = 0; ; tries++) {
      const end = END_BYTES[tries] as number;
      const isWhole = size <= 2 * end;
      for (const offset of size === 0 ? [] : isWhole ? [0] : [0, size - end]) {
        fs.writeAll(fd, await remote.get(name, offset, isWhole ? size : end), offset);
      }
      try {
        return await withArchiveFile(path, unwrapperOf(context), context, async ({ manifest }) => manifest);
      } catch (error) {
        if (faultOfFile(error).code !== "DAMAGED" || isWhole || tries === END_BYTES.length - 1) throw error;
      }
    }
  } finally {
    fs.close(fd);
    fs.ifPresent(() => fs.unlink(path));
  }
}
