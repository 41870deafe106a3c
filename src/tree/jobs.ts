// The jobs that read a workspace, for the pool's threads.
import type { Job } from "../system/threads/job.js";
import { recheckJob } from "./compare.js";
import { measureJob } from "./measure.js";
import { packJob } from "./pack.js";
import { hashJob } from "./read-file.js";
import { attributesJob, scanJob } from "./scan.js";

export const READING_JOBS: Job<never, unknown>[] = [attributesJob, hashJob, measureJob, packJob, recheckJob, scanJob];
