// Where things are in a remote. It is laid out like a store, but each name also has a tag for the file's encryption.
// So a name only ever stands for one sequence of bytes, and no push can take an object away from the keys that open it.
import { createHash } from "node:crypto";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { isLayerId, isSnapshotId } from "../snapshot/manifest.js";
import { readHeader } from "../snapshot/payload.js";
import { decodeId, EXTENSION, encodeId, isWorkspaceId } from "../store/layout.js";
import * as fs from "../system/fs.js";

export interface Remote {
  /** In its one spelling, which ends in a slash. */
  url: string;
  bucket: string;
  /** Empty, or ends in a slash. */
  prefix: string;
}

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
  /** The object's key, less the remote's prefix. */
  name: string;
}

const NONCE_SIZE = 16;
/** S3 allows keys of 1,024 bytes, and a name takes up to 320. */
const LONGEST_PREFIX = 700;
const NAME = /^(?:shared|workspaces\/([^/]+))\/([^./]+)\.[0-9a-f]{16}\.tar\.zst\.age$/;

export function parseRemote(text: unknown, source: "USAGE" | "BAD_CONFIG" = "USAGE"): Remote {
  const [, bucket, path = ""] = /^s3:\/\/([a-z0-9][\w.-]{1,254})(\/.*)?$/i.exec(String(text).trim()) ?? [];
  const parts = path.split("/").filter((part) => part !== "");
  const prefix = parts.map((part) => `${part}/`).join("");
  const isPlain = prefix.isWellFormed() && !parts.some((part) => /^\.\.?$|\p{Cc}/u.test(part));
  if (bucket !== undefined && isPlain && Buffer.byteLength(prefix) <= LONGEST_PREFIX) {
    return { url: `s3://${bucket}/${prefix}`, bucket, prefix };
  }
  // What stands before an @ may be a secret.
  const shown = quote(String(text).replace(/\/\/.*@/s, "//...@"));
  throw new WsArchiveError(
    source,
    `the remote ${shown}${source === "BAD_CONFIG" ? " in the config file" : ""} is not of the form s3://BUCKET/PREFIX`,
    "name only the bucket and a plain prefix; a server goes in AWS_ENDPOINT_URL, and credentials in the AWS settings",
  );
}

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
