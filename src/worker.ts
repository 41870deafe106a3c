// The entry point of the pool's threads. The build embeds it in the library as a string.
import { parentPort } from "node:worker_threads";
import { grepSpanJob } from "./browse/grep.js";
import { hunksJob } from "./browse/hunks.js";
import { decodeRunJob, encodeRunJob } from "./snapshot/entry-list.js";
import { digestRangeJob } from "./snapshot/file-digest.js";
import { compressJob, decompressJob } from "./snapshot/frames.js";
import { verifySpanJob } from "./snapshot/span.js";
import { entryWire } from "./snapshot/wire.js";
import { provokeCollection } from "./system/threads/garbage.js";
import { type Job, type JobReply, type JobRequest, sendError } from "./system/threads/job.js";
import { recheckJob } from "./tree/compare.js";
import { measureJob } from "./tree/measure.js";
import { packJob } from "./tree/pack.js";
import { hashJob } from "./tree/read-file.js";
import { removeJob } from "./tree/remove.js";
import { replaceJob } from "./tree/replace.js";
import { attributesJob, scanJob } from "./tree/scan.js";
import { createBareJob, settleFoldersJob, unpackSpanJob } from "./tree/unpack.js";

const JOBS: Job<never, unknown>[] = [
  attributesJob,
  compressJob,
  createBareJob,
  decodeRunJob,
  decompressJob,
  digestRangeJob,
  encodeRunJob,
  grepSpanJob,
  hashJob,
  hunksJob,
  measureJob,
  packJob,
  recheckJob,
  removeJob,
  replaceJob,
  scanJob,
  settleFoldersJob,
  unpackSpanJob,
  verifySpanJob,
];

parentPort?.on("message", async ({ id, name, input }: JobRequest) => {
  let reply: JobReply;
  try {
    const job = JOBS.find((candidate) => candidate.name === name);
    if (!job) throw new Error(`no job is named ${name}`);
    reply = { id, output: entryWire.send(await job.run(entryWire.receive(input) as never)) };
  } catch (error) {
    reply = { id, error: sendError(error) };
  }
  parentPort?.postMessage(reply);
  provokeCollection();
});
