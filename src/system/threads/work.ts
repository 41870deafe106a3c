// Keeping several jobs under way. Nothing here returns or throws while a job that it started still runs,
// so the caller may then close the files and remove the folders that the jobs used.
import { setImmediate as nextTurn } from "node:timers/promises";
import { throwIfAborted } from "../../report/errors.js";
import type { Pool } from "./pool.js";

/** What a long step needs: threads, a way to be stopped, and someone to tell how far it is. */
export interface Work {
  pool: Pool;
  signal?: AbortSignal | undefined;
  advance?: ((files: number, bytes: number) => void) | undefined;
}

/** Runs `action` on every item, several at a time, in no fixed order. */
export async function forEachAtOnce<T>(
  work: Work,
  items: Iterable<T>,
  action: (item: T) => Promise<void>,
  lanes = work.pool.window,
): Promise<void> {
  const iterator = items[Symbol.iterator]();
  const failures: unknown[] = [];
  async function lane(): Promise<void> {
    try {
      while (failures.length === 0) {
        throwIfAborted(work.signal);
        const next = iterator.next();
        if (next.done) return;
        await action(next.value);
      }
    } catch (error) {
      failures.push(error);
    }
  }
  await Promise.all(Array.from({ length: lanes }, lane));
  if (failures.length > 0) throw failures[0];
}

/**
 * Starts tasks ahead of their consumer and yields the results in order. The next task is drawn only when fewer
 * than `pool.window` are unconsumed, so a ring of that many buffers can serve them. Results come in bursts, so the event
 * loop gets a turn between any two: drawing a task or consuming a result may take some milliseconds.
 */
export async function* inOrder<T>(
  work: Work,
  tasks: Iterable<() => Promise<T>> | AsyncIterable<() => Promise<T>>,
): AsyncGenerator<T> {
  const pending: Promise<T>[] = [];
  try {
    for await (const start of tasks) {
      throwIfAborted(work.signal);
      const result = start();
      result.catch(() => undefined);
      pending.push(result);
      await nextTurn();
      if (pending.length === work.pool.window) yield await (pending.shift() as Promise<T>);
    }
    while (pending.length > 0) {
      await nextTurn();
      yield await (pending.shift() as Promise<T>);
    }
  } finally {
    await Promise.allSettled(pending);
  }
}

/**
 * Gives `count` shared buffers in turn, round and round, each of at least the size that is asked for. They are made
 * only as large as needed, because V8 does not count shared memory towards a collection and so frees it late.
 */
export function bufferRing(count: number): (bytes: number) => SharedArrayBuffer {
  const ring: SharedArrayBuffer[] = [];
  let turn = 0;
  return (bytes) => {
    const index = turn++ % count;
    const held = ring[index];
    // Rounding up keeps a run of slightly larger requests from making a buffer each.
    ring[index] = held && held.byteLength >= bytes ? held : new SharedArrayBuffer(roundedUp(bytes));
    return ring[index];
  };
}

function roundedUp(bytes: number): number {
  return bytes > 4 << 20 ? bytes : 2 ** Math.ceil(Math.log2(bytes));
}

export interface Batch<T> {
  items: T[];
  entries: number;
  bytes: number;
}

/** Cuts items into runs of a size that suits one job. */
export function* batches<T extends { size: number }>(
  items: Iterable<T>,
  most = 500,
  mostBytes = 32 << 20,
): Generator<Batch<T>> {
  let batch: Batch<T> = { items: [], entries: 0, bytes: 0 };
  for (const item of items) {
    batch.items.push(item);
    batch.bytes += item.size;
    if (++batch.entries === most || batch.bytes >= mostBytes) {
      yield batch;
      batch = { items: [], entries: 0, bytes: 0 };
    }
  }
  if (batch.entries > 0) yield batch;
}
