// The objects of a repository on disk, read with git: what a snapshot leaves to its base.

import { complaintOf, type GitCall, gitLines, gitStream, gitText } from "../git/run.js";
import { codeOf } from "../report/errors.js";
import { quote } from "../report/text.js";
import * as fs from "../system/fs.js";
import { contentOf } from "./content.js";
import { type GitObject, type ObjectSource, Unavailable } from "./source.js";

/** A smaller object comes with the answer to whether it is there. */
const READ_AT_ONCE = 1 << 16;

export function openRepository(gitDir: string, signal: AbortSignal | undefined): ObjectSource {
  if (!fs.exists(gitDir)) throw new Unavailable(`the repository ${quote(gitDir)} is gone`);
  const call = { gitDir, signal };
  function explain(error: unknown): never {
    const said = codeOf(error) === "GIT_MISSING" ? "git is not installed" : complaintOf(error);
    throw said === undefined ? error : new Unavailable(`the repository ${quote(gitDir)} cannot be read (${said})`);
  }
  return {
    read: (oid) => readObject(call, oid).catch(explain),
    expand: (start) => gitLines(["rev-parse", `--disambiguate=${start}`], call).catch(explain),
    ref: async (name) =>
      (await gitText(["rev-parse", "--verify", "--quiet", name], { ...call, accept: [1] }).catch(explain)) || undefined,
  };
}

async function readObject(call: GitCall, oid: string): Promise<GitObject | undefined> {
  let start = Buffer.alloc(0);
  for await (const chunk of gitStream(["cat-file", "--batch"], { ...call, input: `${oid}\n` })) {
    start = Buffer.concat([start, chunk]);
    if (start.length > READ_AT_ONCE) break;
  }
  const [header, type, digits] = /^[0-9a-f]+ ([a-z]+) (\d+)\n/.exec(start.toString("latin1", 0, 100)) ?? [];
  if (!header || !type) return undefined;
  const size = Number(digits);
  const bytes = start.subarray(header.length, header.length + size);
  if (bytes.length === size) return { type, ...contentOf(bytes) };
  return { type, size, chunks: () => gitStream(["cat-file", type, oid], call) };
}
