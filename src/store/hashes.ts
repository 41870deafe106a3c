// What we know of a checkout's files without reading them: for each entry of one snapshot, the inode and ctime at
// which the file on disk had that entry's content. The hashes themselves stay in the snapshot's entry list.
// It is only a cache, and so is not synced: one that is lost, torn or stale does not open.
import { hkdfSync, randomBytes } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { deflateRaw, inflateRaw } from "node:zlib";
import { decrypt, encrypt } from "../keys/cipher.js";
import type { ArchiveFile } from "../snapshot/archive-file.js";
import * as fs from "../system/fs.js";
import { bootId } from "../system/platform/disks.js";
import { folderIdOf } from "./checkouts.js";
import { HASHES, workspaceFolder } from "./layout.js";

/** Two numbers for each entry, in the list's order: its inode and its ctime. Both are 0 where nothing is known. */
export type Stamps = Float64Array;

/** Stamps open only for this very snapshot file, for the folder now at `location`, and until the machine restarts. */
export interface StampsOf {
  store: string;
  workspaceId: string;
  snapshot: ArchiveFile;
  location: string;
}

const SALT_BYTES = 16;
/** Each file has a key of its own, so the nonce need not vary. */
const NONCE = new Uint8Array(12);

export async function writeStamps(of: StampsOf, stamps: Stamps): Promise<void> {
  const salt = randomBytes(SALT_BYTES);
  const key = await keyOf(of, salt);
  if (!key) return;
  const sealed = encrypt(key, NONCE, await promisify(deflateRaw)(stamps, { level: 1 }));
  try {
    fs.writeFile(fileOf(of.store, of.workspaceId), Buffer.concat([salt, ...sealed]), "w", 0o600);
  } catch {
    // On a full or read-only disk the files are simply read again next time.
  }
}

export async function readStamps(of: StampsOf): Promise<Stamps | undefined> {
  let bytes: Buffer;
  try {
    bytes = fs.readFile(fileOf(of.store, of.workspaceId));
  } catch {
    return undefined;
  }
  const key = await keyOf(of, bytes.subarray(0, SALT_BYTES));
  const packed = key && decrypt(key, NONCE, bytes.subarray(SALT_BYTES));
  return packed && new Float64Array(new Uint8Array(await promisify(inflateRaw)(packed)).buffer);
}

export function hasStamps(store: string, workspaceId: string): boolean {
  return fs.exists(fileOf(store, workspaceId));
}

export function forgetHashes(store: string, workspaceId: string): void {
  fs.ifPresent(() => fs.unlink(fileOf(store, workspaceId)));
}

function fileOf(store: string, workspaceId: string): string {
  return join(workspaceFolder(store, workspaceId), HASHES);
}

/** The boot is part of the key because a power cut can keep a file's times and lose its content. */
async function keyOf({ snapshot, location }: StampsOf, salt: Uint8Array): Promise<Uint8Array | undefined> {
  const boot = await bootId();
  if (boot === undefined) return undefined;
  return new Uint8Array(hkdfSync("sha256", snapshot.payload.key, salt, `stamps ${boot} ${folderIdOf(location)}`, 32));
}
