// Finds what in a repository that stays behind points into the workspace, and so breaks while that is archived.
import { homedir } from "node:os";
import { dirname, relative, resolve } from "node:path";
import type { Notice } from "../../report/errors.js";
import { FORBIDDEN, unless } from "../../report/expected.js";
import { quote, quoteSome } from "../../report/text.js";
import type { Area } from "../../snapshot/entry.js";
import { type GitRecord, repositoriesOf } from "../../snapshot/git-record.js";
import { settingOf } from "../files/config.js";
import { namesIn, readLines, readSettings, readText } from "../files/disk.js";
import { entryAt, follow } from "../places.js";
import { withSubmodules } from "./obstacles.js";

const LARGEST_SCRIPT = 1 << 20;
/** What may follow a path in a command. Anything else makes it a longer name. */
const END_OF_PATH = /^($|[\s/"'`;:)])/;

export function inwardNotices(record: GitRecord, areas: Area[]): Notice[] {
  return repositoriesOf(record).flatMap((commonDir) => {
    const found = pointersIn(commonDir, areas);
    const message = `The repository ${quote(commonDir)} points into the workspace, by ${quoteSome(found, 5)}. That will not work until the workspace is restored.`;
    return found.length === 0 ? [] : [{ code: "repository-points-inside", message, paths: [commonDir] }];
  });
}

/** Settings are given by name alone: a value may hold a secret. */
function pointersIn(commonDir: string, areas: Area[]): string[] {
  const leadsInside = (from: string, path: string): boolean =>
    unless(FORBIDDEN, () => entryAt(areas, follow(areas, from, path)) !== undefined) ?? false;
  const mentions = (text = ""): boolean =>
    areas.some(({ path }) => text.split(path).some((after, at) => at > 0 && END_OF_PATH.test(after)));
  const expand = (value: string): string => value.replace(/^~(?=\/)/, homedir);
  // A relative path starts at the git directory for some settings, and at the main checkout for others.
  const isInward = (value: string): boolean =>
    mentions(value) ||
    (/^[^\0]*\/[^\0]*$/.test(value) &&
      [commonDir, dirname(commonDir)].some((from) => leadsInside(from, expand(value))));

  const settings = ["config", "config.worktree"].flatMap((file) => readSettings(`${commonDir}/${file}`));
  const names = settings.filter(({ name, value }) => !name.startsWith("branch.") && isInward(value));
  const hooksPath = settingOf(settings, "core.hookspath")?.replaceAll("\0", "");
  const hooks = hooksPath ? resolve(dirname(commonDir), expand(hooksPath)) : `${commonDir}/hooks`;
  const scripts = leadsInside(hooks, ".") ? [] : (unless(FORBIDDEN, () => namesIn(hooks)) ?? []);
  const isInwardHook = (name: string): boolean =>
    leadsInside(hooks, name) || mentions(unless(FORBIDDEN, () => readText(`${hooks}/${name}`, LARGEST_SCRIPT)));
  const lenders = readLines(`${commonDir}/objects/info/alternates`);
  const submodules = (unless(FORBIDDEN, () => withSubmodules(areas, [commonDir])) ?? []).filter((gitDir) => {
    const workTree = settingOf(readSettings(`${gitDir}/config`), "core.worktree")?.replaceAll("\0", "");
    return gitDir !== commonDir && entryAt(areas, gitDir) === undefined && workTree && leadsInside(gitDir, workTree);
  });
  return [
    ...submodules.map((gitDir) => `core.worktree in ${relative(commonDir, gitDir)}`),
    ...new Set(names.map(({ name }) => name)),
    ...["hooks", "config", "info", "info/exclude", "info/attributes"].filter((name) => leadsInside(commonDir, name)),
    ...scripts.filter((name) => !name.endsWith(".sample") && isInwardHook(name)).map((name) => `hooks/${name}`),
    ...(lenders.some((line) => leadsInside(`${commonDir}/objects`, line)) ? ["objects/info/alternates"] : []),
  ];
}
