// The cipher and the zstd codecs return new buffers, which are freed only when the young generation is collected.
// A thread that makes few other objects lets about 100 MB of them pile up first.
import { MessageChannel, type MessagePort } from "node:worker_threads";

/** The size of a worker's young generation, of which a third is filled between two collections. */
export const YOUNG_MEGABYTES = 6;

/** Room to list a folder of five million names. V8 collects a heap with a low limit sooner. */
export const OLD_MEGABYTES = 1024;

const sink: unknown[] = [];

/** Makes 1 MB of garbage, in about 0.1 ms, so that every second call sets off a collection of the young generation. */
export function provokeCollection(): void {
  for (let count = 0; count < 16; count++) sink[0] = new Array(8192);
}

let nowhere: MessagePort | undefined;

/**
 * Frees large buffers that nothing else refers to. The main thread's young generation is the host's, and too large to
 * provoke. So they are transferred to a closed port, which drops them: Node 20 has no `ArrayBuffer.transfer`.
 */
export function freeNow(buffers: Uint8Array[]): void {
  const whole = buffers.filter(({ length, buffer }) => length >= 16 << 10 && length === buffer.byteLength);
  if (whole.length === 0 || process.versions.bun) return;
  if (!nowhere) {
    nowhere = new MessageChannel().port1;
    nowhere.close();
  }
  nowhere.postMessage(
    null,
    whole.map(({ buffer }) => buffer as ArrayBuffer),
  );
}

/** With fewer entries, a step leaves too little behind to matter. */
const MANY_ENTRIES = 50_000;

/**
 * Between two steps over many entries, has V8 begin a full collection in the background. Left alone, it lets the heap
 * grow to four times its live size, and the library may not change its host's flags. V8 collects when 64 MB of buffers
 * have been made, and a buffer that is never written takes no memory.
 */
export function collectSoon(entries: number): void {
  if (entries < MANY_ENTRIES) return;
  sink[0] = new ArrayBuffer(80 << 20);
  sink[0] = undefined;
}
