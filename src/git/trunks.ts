// The branches that work is merged into. They decide what `status` shows and `sweep` takes, never what may be dropped.
import { isBare, type Repository } from "./files/disk.js";
import { branchOf, HEADS, headRef } from "./files/refs.js";
import { remotesOf } from "./files/remotes.js";
import { gitLines, ifDeclined } from "./run.js";

export interface Trunk {
  ref: string;
  /** As a person writes it: `develop`, or `upstream/main`. */
  name: string;
  tip: string;
}

export interface Trunks {
  /** Remotes' default branches first, and local branches last. */
  all: Trunk[];
  /** Whether a branch of this name is a trunk, here or on a remote. */
  isTrunk(branch: string): boolean;
  /** For a name such as `origin/fix`, the branch's name on that remote. */
  onRemote(name: string): string | undefined;
}

const REMOTES = "refs/remotes/";

/** `names` is the setting, in which `*` stands for any text. The default branch of a remote or a bare clone is added. */
export async function findTrunks(repository: Repository, names: string[], signal?: AbortSignal): Promise<Trunks> {
  const { commonDir: gitDir, settings, refFormat } = repository;
  const remotes = remotesOf(settings).map(({ name }) => name);
  function onRemote(name: string): string | undefined {
    const short = name.replace(/^(refs\/)?remotes\//, "");
    const remote = remotes.find((one) => short.startsWith(`${one}/`));
    return remote && short.slice(remote.length + 1);
  }
  const args = ["for-each-ref", "--format=%(refname) %(objectname) %(symref)", HEADS, REMOTES];
  const refs = (await gitLines(args, { gitDir, signal }).catch(ifDeclined(() => []))).map((line) => {
    const [ref = "", tip = "", target = ""] = line.split(" ");
    return { ref, tip, target, branch: branchOf(ref) ?? onRemote(ref) };
  });
  const defaults = refs.flatMap(({ ref, target }) => (onRemote(ref) === "HEAD" ? target || ref : []));
  const own = isBare(repository) ? branchOf(await headRef(gitDir, refFormat, signal)) : undefined;
  const exact = new Set([own, ...defaults.map(onRemote)]);
  const patterns = names.map((name) => new RegExp(`^${name.replace(/[^\w*]/g, "[$&]").replaceAll("*", ".*")}$`));
  const isTrunk = (branch: string): boolean => exact.has(branch) || patterns.some((pattern) => pattern.test(branch));
  const rank = (ref: string): number =>
    ref.startsWith(HEADS) ? 4 : (defaults.includes(ref) ? 0 : 2) + Number(!ref.startsWith(`${REMOTES}${remotes[0]}/`));
  const all = refs
    .filter(({ branch, target }) => branch !== undefined && !target && isTrunk(branch))
    .map(({ ref, tip }) => ({ ref, tip, name: branchOf(ref) ?? ref.slice(REMOTES.length) }))
    .sort((a, b) => rank(a.ref) - rank(b.ref));
  return { all, isTrunk, onRemote };
}
