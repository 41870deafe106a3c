// Requests to an S3 bucket. There is none that deletes an object.
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { S3Client } from "@aws-sdk/client-s3";
import { throwIfAborted, WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { parseName } from "../names.js";
import type { RemoteFile } from "../remote.js";
import type { Address } from "./address.js";
import { explainFailure, isTransient } from "./failures.js";
import { type Sdk, SILENCE_MS } from "./sdk.js";

export interface Bucket {
  address: Address;
  sdk: Sdk;
  client: S3Client;
  endpoint: string | undefined;
  signal: AbortSignal | undefined;
}

const WAITS_MS = [500, 1500];

/** The SDK retries at once and only until an answer begins. This outlasts a short outage and a body that is cut. */
export async function request<T>(
  { address, endpoint, signal }: Bucket,
  send: (options: { abortSignal: AbortSignal | undefined }) => Promise<T>,
): Promise<T> {
  const began = performance.now();
  for (let tries = 0; ; tries++) {
    try {
      throwIfAborted(signal);
      // A signal of its own: the SDK adds a listener for each request, and Node warns of more than ten.
      return await send({ abortSignal: signal && AbortSignal.any([signal]) });
    } catch (error) {
      throwIfAborted(signal);
      const wait = WAITS_MS[tries];
      const hasWaitedLong = performance.now() - began > 2 * SILENCE_MS;
      if (wait === undefined || hasWaitedLong || !isTransient(error)) throw explainFailure(error, address, endpoint);
      await sleep(wait, undefined, { signal });
    }
  }
}

export function objectOf({ address }: Bucket, name: string): { Bucket: string; Key: string } {
  return { Bucket: address.bucket, Key: address.prefix + name };
}

export async function listFiles(bucket: Bucket, start: string): Promise<RemoteFile[]> {
  const { sdk, client, address } = bucket;
  const files: RemoteFile[] = [];
  let token: string | undefined;
  do {
    const input = { Bucket: address.bucket, Prefix: address.prefix + start, ContinuationToken: token };
    const page = await request(bucket, (options) => client.send(new sdk.ListObjectsV2Command(input), options));
    // A web server that answers every request would otherwise pass for an empty bucket.
    if (page.IsTruncated === undefined && page.Name === undefined) throw oddAnswer(bucket, "is no S3 listing");
    if (page.IsTruncated && (page.NextContinuationToken || token) === token)
      throw oddAnswer(bucket, "has no next page");
    for (const { Key = "", Size: size = 0, LastModified } of page.Contents ?? []) {
      const name = Key.slice(address.prefix.length);
      const file = parseName(name);
      if (file && name.startsWith(start)) files.push({ ...file, name, size, time: LastModified?.getTime() });
    }
    token = page.IsTruncated ? page.NextContinuationToken : undefined;
  } while (token !== undefined);
  return files;
}

export function readObjectBytes(bucket: Bucket, name: string, offset: number, length: number): Promise<Buffer> {
  const input = { ...objectOf(bucket, name), Range: `bytes=${offset}-${offset + length - 1}` };
  return request(bucket, async (options) => {
    const body = (await bucket.client.send(new bucket.sdk.GetObjectCommand(input), options)).Body as Readable;
    const silence = Object.assign(new Error("the server fell silent"), { code: "ETIMEDOUT" });
    const watch = setTimeout(() => body.destroy(silence), SILENCE_MS);
    try {
      const bytes = Buffer.allocUnsafe(length);
      let done = 0;
      for await (const chunk of body as AsyncIterable<Buffer>) {
        if (done + chunk.length > length) throw oddAnswer(bucket, "is longer than the range that was asked for");
        done += chunk.copy(bytes, done);
        watch.refresh();
      }
      if (done < length) throw Object.assign(new Error("the answer is cut short"), { code: "ECONNRESET" });
      return bytes;
    } finally {
      clearTimeout(watch);
    }
  });
}

function oddAnswer({ address }: Bucket, problem: string): WsArchiveError {
  const hint = "check that AWS_ENDPOINT_URL names an S3 server, then run it again";
  return new WsArchiveError("REMOTE_FAILED", `the answer from ${quote(address.url)} ${problem}`, hint);
}
