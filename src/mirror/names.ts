// Where things are in a remote. It is laid out like a store, but each name also has a tag for the file's encryption.
// So a name only ever stands for one sequence of bytes, and no push can take an object away from the keys that open it.
import { createHash } from "node:crypto";
import { isLayerId, isSnapshotId } from "../snapshot/manifest.js";
import { readHeader } from "../snapshot/payload.js";
import { decodeId, EXTENSION, encodeId, isWorkspaceId } from "../store/layout.js";
import * as fs from "../system/fs.js";

/** A snapshot, or a layer, which has no workspace. */
export interface FileId {
  workspaceId?: string | undefined;
  id: string;
}

/** A file of the store, as it would be in a remote. */
export interface LocalFile extends FileId {
  path: string;
  size: number;
  header: Uint8Array;
  /** The object's name below the remote's URL. */
  name: string;
}

const NONCE_SIZE = 16;
const NAME = /^(?:shared|workspaces\/([^/]+))\/([^./]+)\.[0-9a-f]{16}\.tar\.zst\.age$/;

/** What the names of all layers begin with. */
export const LAYERS = "shared/";

/** What the names of all snapshots begin with, or those of one workspace. */
export function snapshotsOf(workspaceId?: string): string {
  return workspaceId === undefined ? "workspaces/" : `workspaces/${encodeId(workspaceId)}/`;
}

/** What the names of all encryptions of one file begin with. */
export function stemOf({ workspaceId, id }: FileId): string {
  return `${workspaceId === undefined ? LAYERS : snapshotsOf(workspaceId)}${id}.`;
}

/** Undefined for an object that is not ours. */
export function parseName(name: string): FileId | undefined {
  const [, folder, id] = NAME.exec(name) ?? [];
  if (folder === undefined) return isLayerId(id) ? { id } : undefined;
  const workspaceId = decodeId(folder);
  return isWorkspaceId(workspaceId) && isSnapshotId(id) ? { workspaceId, id } : undefined;
}

/** The header and the nonce after it settle every later byte, because a file's plain text never changes. */
export function localFile(file: FileId, path: string): LocalFile {
  return fs.withFile(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK, (fd) => {
    const header = readHeader(fd);
    const nonce = Buffer.alloc(NONCE_SIZE);
    fs.readAt(fd, nonce, header.length);
    const tag = createHash("sha256").update(header).update(nonce).digest("hex").slice(0, 16);
    const { workspaceId, id } = file;
    return { workspaceId, id, path, header, size: Number(fs.fstat(fd).size), name: stemOf(file) + tag + EXTENSION };
  });
}
