// Builds a checkout from xum's patches. It works in a scratch repository that borrows the real one's objects and has
// none of its config, so no hook or filter can run, and the real one is not changed.
import type { Notice } from "../../report/errors.js";
import { plural, quote, quoteSome } from "../../report/text.js";
import { removeOurs } from "../../system/discard.js";
import * as fs from "../../system/fs.js";
import { formatSection, settingOf } from "../files/config.js";
import { filesIn, namesIn, type Repository, readBytes } from "../files/disk.js";
import { asInput, type GitCall, git, gitLines, gitStream, gitText, ifDeclined } from "../run.js";
import { damagedPatches, type Patches } from "./read.js";

export interface Replay {
  patches: Patches;
  repository: Repository;
  /** `headSha` if the repository has it, else `baseSha`. */
  start: string;
  /** An empty folder for the files. */
  tree: string;
  /** An empty folder that gets the index. */
  privateDir: string;
  signal: AbortSignal | undefined;
}

export interface Replayed {
  head: string;
  /** The objects of `head` and of the index that the repository lacks. */
  pack: Buffer;
  notices: Notice[];
}

/** The user's global config is still read. Nothing in it may change how a patch applies or an index is written. */
const SETTINGS = [
  "apply.ignoreWhitespace=no",
  "core.splitIndex=false",
  "core.sparseCheckout=false",
  "core.untrackedCache=false",
  "core.ignoreStat=false",
  "index.sparse=false",
  "i18n.commitEncoding=UTF-8",
];

export async function replay(task: Replay): Promise<Replayed> {
  const { patches, start, tree, privateDir, signal } = task;
  const scratch = `${privateDir}/scratch`;
  const withIndex = (name: string): GitCall => ({
    ...{ gitDir: scratch, workTree: tree, config: SETTINGS, useIndex: true, writes: true, slow: true, signal },
    paths: { GIT_INDEX_FILE: [privateDir, name] },
  });
  const [staged, files] = [withIndex("/index"), withIndex("/scratch/files")];
  const notices: Notice[] = [];
  makeScratch(scratch, task.repository);

  await git(["read-tree", start], staged);
  const head = start === patches.project.headSha ? start : await replayCommits(staged, scratch, task, notices);
  if (patches.staged) await apply(staged, patches.staged, quote(patches.staged));
  const objects = filesIn(`${scratch}/objects`, (name) => name.length === 2).map((name) => name.replace("/", ""));
  const pack = await git(["pack-objects", "-q", "--stdout"], { ...staged, input: asInput(objects) });

  fs.writeFile(`${scratch}/files`, fs.readFile(`${privateDir}/index`));
  if (patches.unstaged) await apply(files, patches.unstaged, quote(patches.unstaged));
  notices.push(...(await filterNotices(files)));
  fs.writeFile(`${scratch}/info/attributes`, "\n* -filter\n", "a");
  await git(["checkout-index", "--all"], files);
  await git(["update-index", "-q", "--ignore-submodules", "--refresh"], { ...staged, accept: [1] });
  await removeOurs(scratch);
  return { head, pack, notices };
}

function makeScratch(scratch: string, { commonDir, objectFormat, settings }: Repository): void {
  fs.mkdir(scratch, 0o700);
  for (const folder of ["objects/info", "refs", "info", "mail"]) fs.mkdirs(`${scratch}/${folder}`);
  fs.writeFile(`${scratch}/HEAD`, "ref: refs/heads/scratch\n");
  fs.writeFile(`${scratch}/objects/info/alternates`, "../../../objects\n");
  const attributes = readBytes(`${commonDir}/info/attributes`);
  if (attributes) fs.writeFile(`${scratch}/info/attributes`, attributes);
  const lineEndings = ["autocrlf", "eol"].flatMap((key) => {
    const value = settingOf(settings, `core.${key}`);
    return value === undefined ? [] : { key, value };
  });
  const core = formatSection("core", undefined, [{ key: "repositoryformatversion", value: "1" }, ...lineEndings]);
  const extensions = formatSection("extensions", undefined, [{ key: "objectFormat", value: objectFormat }]);
  fs.writeFile(`${scratch}/config`, core + extensions);
}

/** What `git am` does, without a work tree. The mailbox has no committer, so the author stands in. */
async function replayCommits(call: GitCall, scratch: string, task: Replay, notices: Notice[]): Promise<string> {
  const mailbox = task.patches.committed as string;
  const [message, patch] = [`${scratch}/message`, `${scratch}/patch`];
  await explain(git(["mailsplit", "--keep-cr", "-d8", `-o${scratch}/mail`, mailbox], call), quote(mailbox));
  const mails = namesIn(`${scratch}/mail`);
  if (mails.length === 0) throw damagedPatches(`${quote(mailbox)} holds no commit`);
  let head = task.start;
  for (const [index, mail] of mails.entries()) {
    const what = `commit ${index + 1} of ${quote(mailbox)}`;
    const input = fs.readFile(`${scratch}/mail/${mail}`);
    const info = await explain(gitText(["mailinfo", "-b", "--no-scissors", message, patch], { ...call, input }), what);
    const field = (name: string): string => new RegExp(`^${name}: (.*)$`, "m").exec(info)?.[1] ?? "";
    if (fs.readFile(patch).includes("diff --git ")) await apply(call, patch, what);
    const env: Record<string, string> = {};
    for (const role of ["GIT_AUTHOR", "GIT_COMMITTER"]) {
      Object.assign(env, { [`${role}_NAME`]: field("Author"), [`${role}_EMAIL`]: field("Email") });
      env[`${role}_DATE`] = field("Date");
    }
    const text = `${`${field("Subject")}\n\n${fs.readFile(message)}`.trimEnd()}\n`;
    const args = ["commit-tree", "--no-gpg-sign", "-p", head, await gitText(["write-tree"], call)];
    head = await explain(gitText(args, { ...call, env, input: text }), what);
  }
  const { headSha } = task.patches.project;
  if (head !== headSha) {
    const rebuilt = `${plural(mails.length, "commit was", "commits were")} made again from patches, with new ids`;
    notices.push({ code: "commits-rebuilt", message: `The repository lacks ${headSha.slice(0, 12)}, so ${rebuilt}.` });
  }
  return head;
}

async function apply(call: GitCall, file: string, what: string): Promise<void> {
  await explain(git(["apply", "--cached", "--whitespace=nowarn", file], call), what);
}

/** If git turns a patch down, the patch is at fault and not the repository. */
function explain<T>(running: Promise<T>, what: string): Promise<T> {
  const blame = (complaint: string) =>
    Promise.reject(damagedPatches(`${what} does not apply: git says ${quote(complaint)}`));
  return running.catch(ifDeclined(blame));
}

async function filterNotices(call: GitCall): Promise<Notice[]> {
  const input = gitStream(["ls-files", "-z"], call);
  const fields = await gitLines(["check-attr", "--cached", "-z", "--stdin", "filter"], { ...call, input }, "\0");
  // Each file has three: its path, the attribute and the value.
  const paths = fields.filter((_, at) => at % 3 === 0 && !/^(unspecified|unset|set)$/.test(fields[at + 2] ?? ""));
  const message = `No filter was run, so ${quoteSome(paths)} came back as git stores them. For LFS files, run git lfs checkout.`;
  return paths.length === 0 ? [] : [{ code: "filters-not-run", message, paths: paths.slice(0, 100) }];
}
