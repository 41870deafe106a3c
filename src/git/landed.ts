// Finds a branch's changes among the trunks' commits, where a squash or a rebase has given them other ids.
import { createHash, type Hash } from "node:crypto";
import { encodeName } from "../system/names.js";
import { asInput, type GitCall, gitLines, gitRecords, gitText } from "./run.js";
import { together } from "./together.js";
import type { Trunk } from "./trunks.js";

/** What a commit changes. By file, a hash of its name, its mode and the lines that go and come. */
type Change = Map<string, string>;

export interface Landing {
  trunk: Trunk;
  /** The trunk's commit that has the last of the changes. */
  commit: string;
}

/** A squash is looked for among this many of the trunks' commits to the branch's files, the oldest first. */
const MOST_CANDIDATES = 2000;
/** A stack is looked for in a branch of at most this many commits. */
const LONGEST_STACK = 100;

/** The first trunk that makes all the changes of `tip`: in one commit, commit by commit, or a run of commits at a time. */
export async function findLanding(
  call: GitCall,
  tip: string,
  trunks: Trunk[],
): Promise<Landing | "missing" | "adds-nothing"> {
  const tips = [...new Set(trunks.map((trunk) => trunk.tip))];
  const fork = await gitText(["merge-base", tip, ...tips], call);
  const paths = await gitLines(["diff-tree", "-r", "-z", "--name-only", "--no-renames", fork, tip], call, "\0");
  if (paths.length === 0) return "adds-nothing";
  const ahead = tips.filter((one) => one !== fork);
  const touching = (from: string[]): Promise<string[]> =>
    gitLines(["rev-list", "--no-merges", "--full-history", "--reverse", "--stdin"], {
      ...call,
      env: { GIT_LITERAL_PATHSPECS: "1" },
      input: asInput([...from, `^${fork}`, "--", ...paths.filter((path) => !path.includes("\n"))]),
    });
  const candidates = ahead.length === 0 ? [] : await touching(ahead);
  if (candidates.length === 0) return "missing";

  const own = (...flags: string[]): Promise<string[]> =>
    gitLines(["rev-list", "--reverse", ...flags, tip, "--not", ...tips, "--"], call);
  const [whole, anywhere] = await together([
    changesOf(call, [`${tip} ${fork}`]).then((changes) => changes.get(tip) as Change),
    changesOf(call, candidates.slice(0, MOST_CANDIDATES)),
  ]);
  // This spares most open branches all that follows.
  const touched = new Set([...anywhere.values()].flatMap((change) => [...change.keys()]));
  if (![...whole.keys()].every((file) => touched.has(file))) return "missing";

  let steps: Change[] | undefined;
  let line: string[] | undefined;
  async function lastLanded(landed: [string, Change][]): Promise<string | undefined> {
    const landingOf = (change: Change): string | undefined =>
      landed.find(([, other]) => [...change].every(([file, hash]) => other.get(file) === hash))?.[0];
    if (landingOf(whole)) return landingOf(whole);
    steps ??= [...(await changesOf(call, await own("--no-merges"))).values()];
    if (steps.every(landingOf)) return steps.map(landingOf).at(-1);
    line ??= await own("--first-parent");
    for (let [from, rest] = [fork, line]; rest.length <= LONGEST_STACK; ) {
      const runs = await changesOf(
        call,
        rest.map((commit) => `${commit} ${from}`),
      );
      const [end, run] = [...runs].findLast(([, change]) => landingOf(change)) ?? [];
      if (end === undefined || end === tip) return run && landingOf(run);
      [from, rest] = [end, rest.slice(rest.indexOf(end) + 1)];
    }
    return undefined;
  }

  const found = await lastLanded([...anywhere]);
  for (const one of found === undefined ? [] : ahead) {
    const has = new Set(ahead.length === 1 ? candidates : await touching([one]));
    const commit = ahead.length === 1 ? found : await lastLanded([...anywhere].filter(([oid]) => has.has(oid)));
    if (commit) return { trunk: trunks.find((trunk) => trunk.tip === one) as Trunk, commit };
  }
  return "missing";
}

/**
 * The change of each commit that makes one; `A B` stands for the change from B to A. Unlike git's patch ids, these do
 * not depend on the lines around a change, which the trunk may have edited, and do depend on white space.
 */
async function changesOf(call: GitCall, commits: string[]): Promise<Map<string, Change>> {
  const flags = ["-r", "-p", "-U0", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv"];
  const changes: [commit: string, files: [string, Hash][]][] = [];
  let blobs = "";
  for await (const lines of gitRecords(["diff-tree", "--stdin", ...flags], { ...call, input: asInput(commits) })) {
    for (const line of lines) {
      if (/^[0-9a-f]{40,64}$/.test(line)) changes.push([line, []]);
      else if (line.startsWith("index ")) blobs = line;
      else if (!line.startsWith("@@")) {
        const files = changes.at(-1)?.[1];
        if (line.startsWith("diff --git ")) files?.push([line, createHash("sha256")]);
        files?.at(-1)?.[1].update(encodeName(`${line.startsWith("Binary files ") ? blobs : line}\n`));
      }
    }
  }
  return new Map(
    changes.map(([oid, files]) => [oid, new Map(files.map(([file, hash]) => [file, hash.digest("hex")]))]),
  );
}
