// Puts a file into a bucket. An object appears only when all of it has arrived.
import { createHash } from "node:crypto";
import type { CompletedPart } from "@aws-sdk/client-s3";
import { forEachAtOnce, type Work } from "../../system/threads/work.js";
import type { LocalFile } from "../names.js";
import { PART_BYTES } from "../remote.js";
import { readLocal } from "../transfer.js";
import { type Bucket, objectOf, request } from "./bucket.js";

const MOST_PARTS = 10_000;
const CLEAN_UP_MS = 3000;

/** `isThere` compares the object with the file. */
export async function upload(
  bucket: Bucket,
  file: LocalFile,
  work: Work,
  isThere: () => Promise<boolean>,
): Promise<void> {
  const { sdk, client } = bucket;
  if (file.size > PART_BYTES) return uploadParts(bucket, file, work, isThere);
  const input = { ...objectOf(bucket, file.name), ...partOf(file, 0, file.size) };
  await request(bucket, (options) => client.send(new sdk.PutObjectCommand(input), options));
  work.advance?.(0, file.size);
}

async function uploadParts(
  bucket: Bucket,
  file: LocalFile,
  work: Work,
  isThere: () => Promise<boolean>,
): Promise<void> {
  const { sdk, client } = bucket;
  const partBytes = Math.max(PART_BYTES, Math.ceil(file.size / MOST_PARTS));
  const object = objectOf(bucket, file.name);
  const { UploadId } = await request(bucket, (options) =>
    client.send(new sdk.CreateMultipartUploadCommand(object), options),
  );
  const parts: CompletedPart[] = Array.from({ length: Math.ceil(file.size / partBytes) }, () => ({}));
  try {
    await forEachAtOnce(work, parts.keys(), async (index) => {
      const length = Math.min(partBytes, file.size - index * partBytes);
      const input = { ...object, UploadId, PartNumber: index + 1, ...partOf(file, index * partBytes, length) };
      const { ETag } = await request(bucket, (options) => client.send(new sdk.UploadPartCommand(input), options));
      parts[index] = { PartNumber: input.PartNumber, ETag };
      work.advance?.(0, length);
    });
    const end = { ...object, UploadId, MultipartUpload: { Parts: parts } };
    await request(bucket, (options) => client.send(new sdk.CompleteMultipartUploadCommand(end), options)).catch(
      async (error) => {
        // If only the reply was lost, the object is there, and a second try is told that there is no such upload.
        if (!(await isThere().catch(() => false))) throw error;
      },
    );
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
