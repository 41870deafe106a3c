// Git calls that run side by side. None outlives the step that started it, even when another fails.

const WIDTH = 4;

/** As `Promise.all`, but waits for all before it throws. */
export async function together<T extends readonly unknown[] | []>(
  tasks: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}

/** Maps a few items at a time, and keeps their order. */
export async function mapTogether<T, R>(items: readonly T[], map: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  async function work(): Promise<void> {
    for (const [index, item] of queue) results[index] = await map(item);
  }
  await together(Array.from({ length: WIDTH }, work));
  return results;
}
