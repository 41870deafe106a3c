// The objects of a repository on disk, read with git: what a snapshot leaves to its base.

import { PassThrough } from "node:stream";
import type { View } from "../../call/view.js";
import { codeOf } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { contentOf } from "../../snapshot/content.js";
import { ChunkReader } from "../../system/chunks.js";
import * as fs from "../../system/fs.js";
import { complaintOf, type GitCall, gitLines, gitStream, gitText } from "../run.js";
import { type GitObject, type ObjectSource, Unavailable } from "./source.js";

/** A smaller object comes with the answer to whether it is there. */
const READ_AT_ONCE = 1 << 20;
/** Git's failure shows only once its input has ended, so that stays open no longer than this after a question. */
const IDLE_MS = 250;

export function openRepository(view: View, gitDir: string): ObjectSource {
  if (!fs.exists(gitDir)) throw new Unavailable(`the repository ${quote(gitDir)} is gone`);
  const call = { gitDir, signal: view.context.signal };
  const batch = new Batch(call);
  view.atEnd.push(() => batch.close());
  function explain(error: unknown): never {
    const said = codeOf(error) === "GIT_MISSING" ? "git is not installed" : complaintOf(error);
    throw said === undefined ? error : new Unavailable(`the repository ${quote(gitDir)} cannot be read (${said})`);
  }
  return {
    read: (oid) => batch.read(oid).catch((error) => batch.close().then(() => explain(error))),
    expand: (start) => gitLines(["rev-parse", `--disambiguate=${start}`], call).catch(explain),
    ref: async (name) =>
      (await gitText(["rev-parse", "--verify", "--quiet", name], { ...call, accept: [1] }).catch(explain)) || undefined,
  };
}

/** One git process for many objects, which are asked for one after another. A patch or a search needs thousands. */
class Batch {
  readonly #call: GitCall;
  #running: { input: PassThrough; output: ChunkReader } | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(call: GitCall) {
    this.#call = call;
  }

  async read(oid: string): Promise<GitObject | undefined> {
    const output = await this.#ask(oid);
    let line = "";
    for (const byte = Buffer.alloc(1); !line.endsWith("\n") && (await output.read(byte)) > 0; ) line += byte;
    const [, type, digits] = /^[0-9a-f]+ ([a-z]+) (\d+)\n/.exec(line) ?? [];
    if (!type) return undefined;
    const size = Number(digits);
    if (size <= READ_AT_ONCE) {
      // A newline follows the content.
      const bytes = Buffer.alloc(size + 1);
      if ((await output.read(bytes)) > size) return { type, ...contentOf(bytes.subarray(0, size)) };
    }
    await this.close();
    return { type, size, chunks: () => gitStream(["cat-file", type, oid], this.#call) };
  }

  async close(): Promise<void> {
    const running = this.#running;
    this.#running = undefined;
    clearTimeout(this.#idle);
    running?.input.end();
    await running?.output.close();
  }

  async #ask(oid: string): Promise<ChunkReader> {
    if (this.#running && !this.#running.input.writable) await this.close();
    if (!this.#running) {
      const input = new PassThrough();
      this.#running = { input, output: new ChunkReader(gitStream(["cat-file", "--batch"], { ...this.#call, input })) };
    }
    const { input, output } = this.#running;
    input.write(`${oid}\n`);
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => input.end(), IDLE_MS);
    return output;
  }
}
