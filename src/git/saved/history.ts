// Commits: what `git log` and `git rev-parse` would answer.
import { setImmediate as nextTurn } from "node:timers/promises";
import { WsArchiveError } from "../../report/errors.js";
import { quote, quoteSome } from "../../report/text.js";
import type { GitObjects } from "./objects.js";

type Objects = Pick<GitObjects, "readSmall">;

export interface Commit {
  oid: string;
  tree: string;
  parents: string[];
  author: string;
  /** When it was committed, in seconds. */
  time: number;
  subject: string;
  message: string;
}

/** Beyond this many, the walk stops looking for what the hidden commits reach. */
const MOST_HIDDEN = 20_000;
const DEEPEST_TAG = 8;

/** Undefined if it is not to be had, or is no commit. A tag is followed. */
export async function readCommit(objects: Objects, oid: string, depth = 0): Promise<Commit | undefined> {
  const object = await objects.readSmall(oid);
  if (object?.type !== "commit" && object?.type !== "tag") return undefined;
  const [head = "", body = ""] = decodeCommit(object.bytes).split(/\n\n(.*)/s);
  const field = (name: string): string[] =>
    head.split("\n").flatMap((line) => (line.startsWith(`${name} `) ? line.slice(name.length + 1) : []));
  const ids = (name: string): string[] => field(name).filter((id) => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(id));
  const [[tagged], [tree]] = [ids("object"), ids("tree")];
  if (tagged && depth < DEEPEST_TAG) return readCommit(objects, tagged, depth + 1);
  if (!tree) return undefined;
  return {
    oid,
    tree,
    parents: ids("parent"),
    author: field("author")[0]?.split(" <")[0] ?? "",
    time: Number(/> (\d{1,11}) /.exec(field("committer")[0] ?? "")?.[1] ?? 0),
    subject: body.trimStart().split("\n", 1)[0] as string,
    message: body,
  };
}

function decodeCommit(bytes: Buffer): string {
  const encoding = /\nencoding (.+)/.exec(bytes.toString("latin1", 0, bytes.indexOf("\n\n")))?.[1];
  try {
    return new TextDecoder(encoding).decode(bytes);
  } catch {
    return bytes.toString();
  }
}

/** The newest commits that `tips` reach and `hidden` do not, as far as they are to be had. */
export async function walkCommits(objects: Objects, tips: string[], hidden: string[], most: number): Promise<Commit[]> {
  return (await walkHistory(objects, tips, hidden, most)).commits;
}

/** As `walkCommits`. `unreached` has each of `tips` that `hidden` is not shown to reach, with its commit's id. */
export async function walkHistory(
  objects: Objects,
  tips: string[],
  hidden: string[],
  most: number,
): Promise<{ commits: Commit[]; unreached: Map<string, string | undefined> }> {
  const seen = new Map<string, Commit | undefined>();
  const hiddenIds = new Set<string>();
  const queue: Commit[] = [];
  const found: Commit[] = [];
  const isHidden = ({ oid }: Commit): boolean => hiddenIds.has(oid);
  async function reach(oid: string, hide: boolean): Promise<void> {
    const isNewlyHidden = hide && !hiddenIds.has(oid);
    if (hide) hiddenIds.add(oid);
    if (seen.has(oid)) {
      const commit = seen.get(oid);
      if (commit?.oid === oid && isNewlyHidden && !queue.includes(commit)) queue.push(commit);
    } else if (!hide || hiddenIds.size <= MOST_HIDDEN) {
      const commit = await readCommit(objects, oid);
      seen.set(oid, commit);
      if (commit?.oid === oid) queue.push(commit);
      else if (commit) await reach(commit.oid, hide);
    }
  }
  if (tips.every((oid) => hidden.includes(oid))) return { commits: [], unreached: new Map() };
  for (const oid of hidden) await reach(oid, true);
  for (const oid of tips) await reach(oid, false);
  while (found.length < most && !queue.every(isHidden)) {
    queue.sort((a, b) => b.time - a.time || Number(isHidden(b)) - Number(isHidden(a)));
    const commit = queue.shift() as Commit;
    if (!isHidden(commit)) found.push(commit);
    for (const parent of commit.parents) await reach(parent, isHidden(commit));
    await nextTurn();
  }
  const unreached = tips.filter((oid) => !hiddenIds.has(oid) && !hiddenIds.has(seen.get(oid)?.oid ?? oid));
  return {
    commits: found.filter((commit) => !isHidden(commit)),
    unreached: new Map(unreached.map((oid) => [oid, seen.get(oid)?.oid])),
  };
}

/** The tip of `main` or `master`, if the checkout is on another branch. It stands in for a remote where there is none. */
export async function localTrunk(objects: GitObjects): Promise<{ name: string; tip: string } | undefined> {
  for (const name of ["main", "master"]) {
    if (name === objects.checkout.branch) return undefined;
    const tip = await objects.ref(`refs/heads/${name}`);
    if (tip !== undefined) return { name, tip };
  }
  return undefined;
}

/** The newest commit that both reach, if that is found within `most` commits of `head`. */
export async function forkPoint(
  objects: GitObjects,
  head: string,
  other: string,
  most: number,
): Promise<string | undefined> {
  const own = await walkCommits(objects, [head], [other], most);
  if (own.length === most) return undefined;
  const ownIds = new Set(own.map(({ oid }) => oid));
  const shared = own.length === 0 ? [head] : own.flatMap(({ parents }) => parents).filter((oid) => !ownIds.has(oid));
  const commits: Commit[] = [];
  for (const oid of new Set(shared)) commits.push(await requireCommit(objects, oid));
  return commits.sort((a, b) => b.time - a.time)[0]?.oid;
}

/** A commit by id, prefix or ref, then any number of `~N` and `^N`. */
export async function resolveCommit(objects: GitObjects, revision: string): Promise<Commit> {
  const [, name, steps = ""] = /^([^~^]+)((?:[~^]\d*)*)$/.exec(revision) ?? [];
  const hint = "give a commit's id, HEAD, a branch or a tag, with ~N or ^N if need be; ws-archive show lists commits";
  const unknown = (why = ""): WsArchiveError =>
    new WsArchiveError("NO_SUCH_COMMIT", `${quote(revision)} names no commit that is known here${why}`, hint);
  let commit = name === undefined ? undefined : await commitNamed(objects, name === "@" ? "HEAD" : name);
  if (!commit) throw unknown(objects.obstacle && `; ${objects.obstacle}`);
  for (const [, sign, digits] of steps.matchAll(/([~^])(\d*)/g)) {
    const count = Number(digits || 1);
    for (let left = sign === "~" ? count : Math.min(count, 1); left > 0; left--) {
      const parent: string | undefined = commit.parents[sign === "~" ? 0 : count - 1];
      if (parent === undefined) throw unknown();
      commit = await requireCommit(objects, parent);
    }
  }
  return commit;
}

async function commitNamed(objects: GitObjects, name: string): Promise<Commit | undefined> {
  const isHex = /^[0-9a-f]{4,64}$/i.test(name);
  const refs = /^(refs\/.*|[A-Z_]*HEAD)$/.test(name)
    ? [name]
    : ["heads", "tags", "remotes"].map((kind) => `refs/${kind}/${name}`);
  const commits: Commit[] = [];
  for (const oid of isHex ? await objects.expand(name.toLowerCase()) : []) {
    const commit = await readCommit(objects, oid);
    if (commit) commits.push(commit);
  }
  if (commits.length > 1) {
    throw new WsArchiveError(
      "AMBIGUOUS",
      `${quote(name)} could mean ${quoteSome(commits.map(({ oid }) => oid))}`,
      "give more digits",
    );
  }
  for (const ref of commits.length === 0 ? refs : []) {
    const oid = await objects.ref(ref);
    if (oid !== undefined) return requireCommit(objects, oid);
  }
  return commits[0];
}

export async function requireCommit(objects: GitObjects, oid: string): Promise<Commit> {
  const commit = await readCommit(objects, oid);
  if (!commit) throw objects.missing(`the commit ${oid.slice(0, 12)}`);
  return commit;
}
