// Whole files to and from a remote. An object appears only when all of it has arrived.
import { createHash } from "node:crypto";
import type { CompletedPart } from "@aws-sdk/client-s3";
import { damaged } from "../../report/errors.js";
import * as fs from "../../system/fs.js";
import { forEachAtOnce, type Work } from "../../system/threads/work.js";
import type { LocalFile } from "../names.js";
import { type Bucket, objectOf, PART_BYTES, type RemoteFile, readParts, request } from "./bucket.js";

const MOST_PARTS = 10_000;
const CLEAN_UP_MS = 3000;

export async function upload(bucket: Bucket, file: LocalFile, work: Work): Promise<void> {
  const { sdk, client } = bucket;
  if (file.size > PART_BYTES) return uploadParts(bucket, file, work);
  const input = { ...objectOf(bucket, file.name), ...partOf(file, 0, file.size) };
  await request(bucket, (options) => client.send(new sdk.PutObjectCommand(input), options));
  work.advance?.(0, file.size);
}

/** Writes and syncs a file at `path`, which must be new. Nothing about its content is checked. */
export async function download(bucket: Bucket, file: RemoteFile, path: string, work: Work): Promise<void> {
  const fd = fs.open(path, "wx", 0o600);
  try {
    for await (const part of readParts(bucket, file, work)) {
      await fs.writeAllAsync(fd, part);
      work.advance?.(0, part.length);
    }
    await fs.fsync(fd);
  } finally {
    fs.close(fd);
  }
}

/** Reads all of a file's object, and compares each byte. */
export async function isSameAs(bucket: Bucket, local: LocalFile, work: Work): Promise<boolean> {
  const head = new bucket.sdk.HeadObjectCommand(objectOf(bucket, local.name));
  if ((await request(bucket, (options) => bucket.client.send(head, options))).ContentLength !== local.size)
    return false;
  let offset = 0;
  for await (const part of readParts(bucket, local, work)) {
    if (!part.equals(readLocal(local, offset, part.length))) return false;
    offset += part.length;
    work.advance?.(0, part.length);
  }
  return offset === local.size;
}

async function uploadParts(bucket: Bucket, file: LocalFile, work: Work): Promise<void> {
  const { sdk, client } = bucket;
  const partBytes = Math.max(PART_BYTES, Math.ceil(file.size / MOST_PARTS));
  // The SDK adds a CRC32 to each part unless its settings say otherwise, and S3 wants to know that from the start.
  const hasCrc = (await client.config.requestChecksumCalculation()) === "WHEN_SUPPORTED";
  const object = objectOf(bucket, file.name);
  const start = { ...object, ChecksumAlgorithm: hasCrc ? ("CRC32" as const) : undefined };
  const { UploadId } = await request(bucket, (options) =>
    client.send(new sdk.CreateMultipartUploadCommand(start), options),
  );
  const parts: CompletedPart[] = Array.from({ length: Math.ceil(file.size / partBytes) }, () => ({}));
  try {
    await forEachAtOnce(work, parts.keys(), async (index) => {
      const length = Math.min(partBytes, file.size - index * partBytes);
      const input = { ...object, UploadId, PartNumber: index + 1, ...partOf(file, index * partBytes, length) };
      const { ETag, ChecksumCRC32 } = await request(bucket, (options) =>
        client.send(new sdk.UploadPartCommand(input), options),
      );
      parts[index] = { PartNumber: input.PartNumber, ETag, ChecksumCRC32 };
      work.advance?.(0, length);
    });
    const end = { ...object, UploadId, MultipartUpload: { Parts: parts } };
    await request(bucket, (options) => client.send(new sdk.CompleteMultipartUploadCommand(end), options));
  } catch (error) {
    // The parts of an unfinished upload are no object, but they are paid for.
    const abortSignal = AbortSignal.timeout(CLEAN_UP_MS);
    await client.send(new sdk.AbortMultipartUploadCommand({ ...object, UploadId }), { abortSignal }).catch(() => {});
    throw error;
  }
}

/** Content-MD5 is the one checksum that every S3 server checks. */
function partOf(file: LocalFile, offset: number, length: number): { Body: Buffer; ContentMD5: string } {
  const Body = readLocal(file, offset, length);
  return { Body, ContentMD5: createHash("md5").update(Body).digest("base64") };
}

function readLocal({ path }: LocalFile, offset: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  if (fs.withFile(path, "r", (fd) => fs.readAt(fd, bytes, offset)) < length)
    throw damaged("it shrank while it was read");
  return bytes;
}
