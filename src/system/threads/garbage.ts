// The cipher and the zstd codecs return new buffers, which are freed only when the young generation is collected.
// A thread that makes few other objects lets about 100 MB of them pile up first.

/** The size of a worker's young generation, of which a third is filled between two collections. */
export const YOUNG_MEGABYTES = 6;

/** Room to list a folder of five million names. V8 collects a heap with a low limit sooner. */
export const OLD_MEGABYTES = 1024;

const sink: unknown[] = [];

/** Makes 1 MB of garbage, in about 0.1 ms, so that every second call sets off a collection of the young generation. */
export function provokeCollection(): void {
  for (let count = 0; count < 16; count++) sink[0] = new Array(8192);
}
