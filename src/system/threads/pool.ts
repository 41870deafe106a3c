// Worker threads for the file calls, hashing and compression, which are fastest when synchronous.
import { availableParallelism } from "node:os";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { succeeds, UNSEEN } from "../../report/expected.js";
import { addonBase } from "../addons.js";
import { realpath } from "../fs.js";
import { OLD_MEGABYTES, YOUNG_MEGABYTES } from "./garbage.js";
import { type Job, type JobReply, type JobRequest, receiveError, type Wire } from "./job.js";

/** How much a job has to do. */
export interface Load {
  entries?: number;
  bytes?: number;
  /** It mostly waits for the disk, and many more are coming: it may have a thread beyond one for each core. */
  waits?: boolean;
}

interface Task {
  request: JobRequest;
  /** How many of the threads may take it. */
  threads: number;
  resolve(output: unknown): void;
  reject(error: Error): void;
  runHere(): void;
}

interface Thread {
  worker: Worker;
  tasks: Map<number, Task>;
}

/** A thread costs about 10 MB while it runs only lean jobs. */
const MOST_THREADS = 8;
/** One that holds frames and a codec costs about 30 MB, and more than four would break the bound on memory. */
const MOST_FOR_FRAMES = 4;
/** The further threads neither start nor stay once the process has grown by this much. */
const ROOM_FOR_MORE = 150e6;
/** With one job waiting behind the running one, a thread never idles while the main thread is busy. */
const TASKS_PER_THREAD = 2;
/** A job with less to do than this takes a few milliseconds, which is less than starting a thread. */
export const LIGHT = { entries: 500, bytes: 256 << 10 };
/** Making or deleting an entry takes this many times as long as looking at one. */
const COST_OF_CHANGING = 5;

/** Bun 1.3 can crash when a worker thread ends, so there every job runs on the main thread. */
const HAS_THREADS = process.versions.bun === undefined;

export class Pool {
  readonly size: number;
  readonly #source: string;
  readonly #wire: Wire;
  #threads: Thread[] = [];
  #queue: Task[] = [];
  #users = 0;
  #nextId = 0;
  #memoryBefore = 0;
  /** Node starts no thread in a process whose folder has been removed, as going back or an archive may do. */
  #canStart = HAS_THREADS;

  constructor(source: string, wire: Wire, size = Math.min(availableParallelism(), MOST_THREADS)) {
    this.#source = source;
    this.#wire = wire;
    this.size = size;
  }

  /** How many jobs to keep under way so that every thread is busy. */
  get window(): number {
    return Math.min(this.size, MOST_FOR_FRAMES) * TASKS_PER_THREAD + 1;
  }

  /** Threads start on demand, and end when the last user is done. */
  async use<T>(action: () => Promise<T>): Promise<T> {
    if (this.#users++ === 0) [this.#memoryBefore, this.#canStart] = [process.memoryUsage.rss(), HAS_THREADS];
    try {
      return await action();
    } finally {
      if (--this.#users === 0) void this.#endThreads();
    }
  }

  async run<Input, Output>(job: Job<Input, Output>, input: Input, load: Load): Promise<Output> {
    const runHere = (): Promise<Output> => nextTurn().then(() => job.run(input));
    if (!this.#canStart || (this.#threads.length === 0 && isLight(load, job.changesDisk))) return runHere();
    return new Promise((resolve, reject) => {
      const request = { id: this.#nextId++, name: job.name, input: this.#wire.send(input) };
      const threads = this.#threadsFor(job, load);
      this.#queue.push({
        request,
        threads,
        resolve: resolve as Task["resolve"],
        reject,
        runHere: () => resolve(runHere()),
      });
      this.#dispatch();
    });
  }

  /** Says what work is coming, so that threads can start while the caller does other things. */
  expect(load: Load): void {
    if (this.#canStart && !isLight(load)) this.#startThreads(Math.min(this.size, MOST_FOR_FRAMES));
  }

  /** Gives back the memory that the threads have gathered, if nobody else is using them. New ones start on demand. */
  async shed(): Promise<void> {
    if (this.#users === 1 && this.#threads.every(({ tasks }) => tasks.size === 0)) await this.#endThreads();
  }

  #threadsFor({ isLean }: { isLean?: true }, { waits }: Load): number {
    const usual = waits ? MOST_FOR_FRAMES : Math.min(this.size, MOST_FOR_FRAMES);
    if (this.size <= usual || (!isLean && this.#threads.length <= usual)) return usual;
    const hasRoom = process.memoryUsage.rss() - this.#memoryBefore < ROOM_FOR_MORE;
    // A thread is started only for work that would otherwise wait.
    const isBusy = this.#threads.length >= usual && this.#threads.every(({ tasks }) => tasks.size > 0);
    if (isLean) return Math.min(this.size, Math.max(usual, this.#threads.length + (hasRoom && isBusy ? 1 : 0)));
    const areIdle = this.#queue.length === 0 && this.#threads.slice(usual).every(({ tasks }) => tasks.size === 0);
    if (!hasRoom && areIdle) void this.#endThreads(usual);
    return usual;
  }

  #endThreads(from = 0): Promise<unknown> {
    return Promise.all(this.#threads.splice(from).map(({ worker }) => worker.terminate()));
  }

  #startThreads(count: number): void {
    while (this.#threads.length < count) this.#threads.push(this.#start());
  }

  #dispatch(): void {
    while (this.#queue.length > 0) {
      const { threads } = this.#queue[0] as Task;
      this.#startThreads(threads);
      const thread = this.#threads
        .slice(0, threads)
        .reduce((best, next) => (next.tasks.size < best.tasks.size ? next : best));
      if (thread.tasks.size >= TASKS_PER_THREAD) return;
      const task = this.#queue.shift() as Task;
      thread.tasks.set(task.request.id, task);
      thread.worker.postMessage(task.request);
    }
  }

  #start(): Thread {
    const worker = new Worker(this.#source, {
      eval: true,
      execArgv: [],
      workerData: { wsArchiveAddonBase: addonBase() },
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_MEGABYTES, maxOldGenerationSizeMb: OLD_MEGABYTES },
    });
    const thread: Thread = { worker, tasks: new Map() };
    let failure: NodeJS.ErrnoException = new Error("a worker thread ended early");
    worker.on("message", (reply: JobReply) => {
      const task = thread.tasks.get(reply.id);
      thread.tasks.delete(reply.id);
      if ("error" in reply) task?.reject(receiveError(reply.error));
      else task?.resolve(this.#wire.receive(reply.output));
      this.#dispatch();
    });
    worker.on("error", (error) => {
      failure = error;
    });
    worker.on("exit", () => {
      if (!this.#threads.includes(thread)) return;
      this.#threads = this.#threads.filter((other) => other !== thread);
      // Which error that gives depends on how far the start had come when the folder went.
      const neverStarted = failure.code !== "ERR_WORKER_OUT_OF_MEMORY" && isFolderGone();
      if (neverStarted) this.#canStart = false;
      for (const task of [...thread.tasks.values(), ...this.#queue.splice(0)]) {
        if (neverStarted) task.runHere();
        else task.reject(failure);
      }
    });
    return thread;
  }
}

function isFolderGone(): boolean {
  return !succeeds(UNSEEN, () => realpath("."));
}

function isLight({ entries = 0, bytes = 0 }: Load, changesDisk = false): boolean {
  return entries * (changesDisk ? COST_OF_CHANGING : 1) <= LIGHT.entries && bytes <= LIGHT.bytes;
}
