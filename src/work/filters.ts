// A filter can keep part of a file out of its commit, as one that strips a notebook's output does. Git then calls the
// file unchanged, and the remote cannot give it back.

import type { Context } from "../call/context.js";
import { isRepository, readText } from "../git/files/disk.js";
import { gitText } from "../git/run.js";
import { commonOf } from "../git/saved/checkouts.js";
import type { GitFiles } from "../git/saved/directory.js";
import { FORBIDDEN, ignoring, UNANSWERED, unless } from "../report/expected.js";
import type { Entry } from "../snapshot/entry.js";
import type { GitRecord } from "../snapshot/git-record.js";
import * as fs from "../system/fs.js";
import { parentOf } from "../system/names.js";
import { filterPaced } from "../system/threads/pace.js";

/** LFS loses nothing, and its objects are work of their own. */
const NAMES_A_FILTER = /^[^#\n].*\sfilter=(?!lfs(\s|$))/m;
const SYSTEM_ATTRIBUTES = "/etc/gitattributes";

/** The answers of `usersAttributes` by repository, since one operation may look at hundreds of its snapshots. */
const asked = new WeakMap<Context, Map<string | undefined, string>>();

/** The folders in which attributes name a filter, for whichever files. */
export async function findFiltered(
  context: Context,
  repositories: GitRecord,
  entries: Map<string, Entry>,
  read: GitFiles["read"],
): Promise<string[]> {
  async function namesFilter(entry: Entry | undefined): Promise<boolean> {
    if (entry?.type !== "file" || entry.dropped) return false;
    const bytes = await read(entry);
    return bytes === undefined || NAMES_A_FILTER.test(bytes.toString("latin1"));
  }
  const folders: string[] = [];
  for (const entry of await filterPaced(entries.values(), ({ path }) => path.endsWith("/.gitattributes")))
    if (await namesFilter(entry)) folders.push(parentOf(entry.path));
  const known = asked.get(context) ?? new Map<string | undefined, string>();
  asked.set(context, known);
  for (const { prefix, gitDir, shared } of repositories) {
    const users = known.get(shared?.repository) ?? (await usersAttributes(shared?.repository));
    known.set(shared?.repository, users);
    const onDisk = [SYSTEM_ATTRIBUTES, users];
    if (shared) onDisk.push(`${shared.repository}/info/attributes`);
    const isFiltered =
      onDisk.some((file) => NAMES_A_FILTER.test(unless(FORBIDDEN, () => readFollowing(file)) ?? "")) ||
      (!shared && (await namesFilter(entries.get(`${commonOf(gitDir)}/info/attributes`))));
    if (isFiltered) folders.push(prefix);
  }
  return folders;
}

/** Where git looks for the attributes that hold in all of the user's repositories. */
async function usersAttributes(repository: string | undefined): Promise<string> {
  const gitDir = repository !== undefined && isRepository(repository) ? repository : undefined;
  // Reading a snapshot needs no git.
  const named = await gitText(["config", "--path", "core.attributesFile"], { gitDir, accept: [1] }).catch(
    ignoring(UNANSWERED),
  );
  const { HOME, XDG_CONFIG_HOME } = process.env;
  return named || `${XDG_CONFIG_HOME || `${HOME}/.config`}/git/attributes`;
}

/** Such a file is often a link into a folder of dotfiles. */
function readFollowing(file: string): string | undefined {
  return fs.ifPresent(() => readText(fs.realpath(file)));
}
