import { throwIfAborted } from "../../report/errors.js";

/** Lets a few actions run at once, and the rest wait in order. */
export class Turns {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(most: number) {
    this.#free = most;
  }

  async take<T>(signal: AbortSignal | undefined, action: () => Promise<T>): Promise<T> {
    while (this.#free === 0) {
      await this.#nextChance(signal);
      throwIfAborted(signal);
    }
    this.#free--;
    try {
      return await action();
    } finally {
      this.#free++;
      for (const wake of this.#waiting) wake();
    }
  }

  #nextChance(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      this.#waiting.add(wake);
      signal?.addEventListener("abort", wake);
    });
  }
}
