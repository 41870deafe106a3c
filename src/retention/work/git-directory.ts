// What a git directory holds that a fresh clone would not. The same code reads one in a snapshot and one on disk.
// A file that is not known here counts as work, so the state of a git command that is yet to be written does too.
import { Malformed } from "../../git/files/bytes.js";
import { parseConfig } from "../../git/files/config.js";
import { reflogOids } from "../../git/files/reftable.js";
import { tableRefs } from "../../git/files/reftable-refs.js";
import { eachPaced } from "../../system/threads/pace.js";

export interface GitDirectory {
  /** Its regular files, relative to it, without those of the git directories inside it. */
  names: string[];
  /** Undefined for a file that is too large. */
  read(name: string): Promise<Buffer | undefined>;
  /** In seconds. */
  mtime(name: string): number;
  oidLength: number;
}

export interface GitFacts {
  /** What its refs and reflogs name, less the remotes'. */
  tips: Set<string>;
  /** Those of `tips` that HEAD, a branch, a tag or the like names. `git gc` lets a reflog's entries expire. */
  heads: Set<string>;
  /** What only a file such as ORIG_HEAD names. `git gc` may have dropped these. */
  looseTips: Set<string>;
  /** What a remote was last seen to have. */
  remoteTips: Set<string>;
  /** A line for each tag, note, setting and exclude pattern, and whether it is the repository's own. */
  marks: Map<string, boolean>;
  /** The files that are work as they are: hooks, LFS objects, an operation in progress. */
  files: string[];
}

/** Git makes these again, or they are compared in another way. */
const DERIVED = new RegExp(
  `^(${[
    "index|sharedindex\\.\\w+|commondir|gitdir|locked|shallow|description|gc\\.(log|pid)|.*\\.lock",
    "FETCH_HEAD|AUTO_MERGE|COMMIT_EDITMSG|hooks/[^/]+\\.sample|info/(refs|sparse-checkout)|reftable/.*",
    "objects/([0-9a-f]{2}/[0-9a-f]+|info/.*|pack/(pack-|multi-pack-index).*)|lfs/(tmp|cache|logs)/.*",
  ].join("|")})$`,
);

/** What `git clone`, `git submodule update` and `git sparse-checkout` write. */
const USUAL_SETTING = new RegExp(
  `^(${[
    "core\\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|worktree)",
    "core\\.sparsecheckout(cone)?|index\\.sparse|extensions\\.\\w+|lfs\\.repositoryformatversion",
    "remote\\.origin\\.(url|fetch|promisor|partialclonefilter)|branch\\..+\\.(remote|merge)|submodule\\.(.+\\.)?(url|active)",
  ].join("|")})$`,
);

export async function readGitFacts(directory: GitDirectory): Promise<GitFacts> {
  const facts: GitFacts = {
    tips: new Set(),
    heads: new Set(),
    looseTips: new Set(),
    remoteTips: new Set(),
    marks: new Map(),
    files: [],
  };
  const textOf = async (name: string): Promise<string | undefined> =>
    directory.names.includes(name) ? (await directory.read(name))?.toString("latin1") : "";
  const packed = parsePackedRefs((await textOf("packed-refs")) ?? "");
  const refs = new Map<string, string | undefined>(packed);
  for (const name of directory.names.filter((name) => !DERIVED.test(name))) {
    const isParsed = /^(([A-Z_]+_)?HEAD|packed-refs|config(\.worktree)?|info\/exclude|(refs|logs)\/.*)$/.test(name);
    const text = isParsed ? (await directory.read(name))?.toString("latin1") : undefined;
    if (text === undefined) facts.files.push(name);
    else if (name === "HEAD" || name.startsWith("refs/")) refs.set(name, /^[0-9a-f]{40,64}/.exec(text)?.[0]);
    else await addText(facts, name, text);
  }
  await addTables(facts, refs, directory, (await textOf("reftable/tables.list")) ?? "");

  const fetched = fetchedTags((await textOf("FETCH_HEAD")) ?? "");
  if (isAsCloned(directory, packed, (await textOf("logs/HEAD")) ?? "")) for (const ref of packed) fetched.set(...ref);
  for (const [name, oid] of refs) if (oid !== undefined) addRef(facts, name, oid, fetched.get(name) === oid);
  facts.tips.delete("0".repeat(directory.oidLength));
  return facts;
}

/** The old and the new object of each line of a reflog. */
export function reflogTips(text: string): string[] {
  return [...text.matchAll(/^([0-9a-f]{40,64})(?: ([0-9a-f]{40,64}))?/gm)].flatMap(([, old, now]) =>
    [old, now].filter((oid): oid is string => oid !== undefined && /[^0]/.test(oid)),
  );
}

async function addText({ tips, looseTips, marks, files }: GitFacts, name: string, text: string): Promise<void> {
  if (name.startsWith("logs/")) await eachPaced(reflogTips(text), (oid) => tips.add(oid));
  else if (name.endsWith("_HEAD")) {
    for (const oid of reflogTips(text)) looseTips.add(oid);
    // These two outlast the command that wrote them. The others mean that it is still in progress.
    if (name !== "ORIG_HEAD" && name !== "REBASE_HEAD") files.push(name);
  } else if (name === "info/exclude") {
    for (const line of text.split("\n")) if (!/^#|^\s*$/.test(line)) marks.set(`exclude ${line}`, true);
  } else if (name.startsWith("config")) {
    for (const { name: key, value } of parseConfig(text))
      marks.set(`setting ${key}=${value}`, !USUAL_SETTING.test(key));
  }
}

function addRef({ tips, heads, remoteTips, marks }: GitFacts, name: string, oid: string, isFetched: boolean): void {
  const isRemote = /^refs\/(remotes|prefetch)\//.test(name);
  (isRemote || isFetched ? remoteTips : tips).add(oid);
  if (!isRemote && !isFetched && !/^(ORIG_HEAD|refs\/(stash|ws-archive\/.*))$/.test(name)) heads.add(oid);
  // A branch or a stash entry is its commits. A tag or a note is work even on a commit that was pushed.
  if (!isRemote && !/^(HEAD|ORIG_HEAD|AUTO_MERGE|refs\/(stash|(heads|ws-archive)\/.*))$/.test(name))
    marks.set(`ref ${name} ${oid}`, !isFetched);
}

/** Later tables override earlier ones. One that cannot be read is work as a file. */
async function addTables(
  facts: GitFacts,
  refs: Map<string, string | undefined>,
  { read, names, oidLength }: GitDirectory,
  list: string,
): Promise<void> {
  for (const name of list.split("\n").map((line) => `reftable/${line}`)) {
    if (!names.includes(name)) continue;
    try {
      const table = (await read(name)) ?? Buffer.alloc(0);
      await eachPaced(tableRefs(table, oidLength / 2), ([ref, oid]) => ref !== "AUTO_MERGE" && refs.set(ref, oid));
      await eachPaced(reflogOids(table, oidLength / 2), (oid) => facts.tips.add(oid));
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      facts.files.push(name);
    }
  }
}

function parsePackedRefs(text: string): Map<string, string> {
  const lines = [...text.matchAll(/^([0-9a-f]{40,64}) (refs\/\S+)$/gm)];
  return new Map(lines.map(([, oid = "", name = ""]) => [name, oid]));
}

function fetchedTags(fetchHead: string): Map<string, string> {
  const lines = [...fetchHead.matchAll(/^([0-9a-f]{40,64})\t[a-z-]*\ttag '(\S+)' of /gm)];
  return new Map(lines.map(([, oid = "", name]) => [`refs/tags/${name}`, oid]));
}

/**
 * Git does not record where a tag came from. But `git clone` packs the remote's refs, and no local branch, just before
 * it begins HEAD's log. While that file has not been written again, all its tags are the remote's.
 */
function isAsCloned({ mtime }: GitDirectory, packed: Map<string, string>, headLog: string): boolean {
  const clonedAt = /^0+ .* (\d+) [+-]\d{4}\tclone: /.exec(headLog)?.[1];
  if (clonedAt === undefined || packed.size === 0) return false;
  return (
    mtime("packed-refs") < Number(clonedAt) + 1 &&
    [...packed.keys()].every((ref) => /^refs\/(tags|remotes)\//.test(ref))
  );
}
