// Long loops on the main thread run in slices, so that the host's event loop keeps turning.
import { setImmediate as nextTurn } from "node:timers/promises";
import { throwIfAborted } from "../../report/errors.js";

const SLICE_MS = 5;

/** Calls `visit` for each item, and lets the event loop turn every few milliseconds. */
export async function eachPaced<T>(items: Iterable<T>, visit: (item: T) => void, signal?: AbortSignal): Promise<void> {
  await nextTurn();
  let deadline = performance.now() + SLICE_MS;
  let count = 0;
  for (const item of items) {
    visit(item);
    if (++count % 8 === 0 && performance.now() > deadline) {
      await nextTurn();
      throwIfAborted(signal);
      deadline = performance.now() + SLICE_MS;
    }
  }
}

export async function filterPaced<T>(
  items: Iterable<T>,
  test: (item: T) => boolean,
  signal?: AbortSignal,
): Promise<T[]> {
  const kept: T[] = [];
  await eachPaced(items, (item) => test(item) && kept.push(item), signal);
  return kept;
}
