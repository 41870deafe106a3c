// The throwaway repository of a self-test: how it is made, looked at and removed. All of it lies in one new folder.
import { createHash, randomBytes } from "node:crypto";
import { join } from "node:path";
import { gitText } from "../git/run.js";
import { succeeds, UNSUPPORTED } from "../report/expected.js";
import { removeOurs } from "../system/discard.js";
import * as fs from "../system/fs.js";
import { readXattrs, writeXattrs } from "../system/platform/xattrs.js";

export interface Trial {
  top: string;
  signal: AbortSignal | undefined;
}

/** Some disks show every file as another user's, which git takes for a danger. */
const CONFIG = "[user]\nname = ws-archive\nemail = self-test@localhost\n[safe]\ndirectory = *\n";

/** Makes a repository with one commit in the empty folder `top`. */
export async function makeTrial(top: string, signal: AbortSignal | undefined): Promise<Trial> {
  const [trial, repo] = [{ top, signal }, join(top, "repo")];
  fs.writeFile(join(top, ".gitconfig"), CONFIG);
  await runGit(trial, top, "init", "-q", "--template=", "repo");
  fs.writeFile(join(repo, "Tracked.txt"), "committed\n");
  fs.writeFile(join(repo, ".gitignore"), "build/\n");
  await commitAll(trial, repo);
  return trial;
}

export async function addWorktree(trial: Trial, name: string): Promise<string> {
  await runGit(trial, join(trial.top, "repo"), "worktree", "add", "-q", "-b", name, `../${name}`);
  return join(trial.top, name);
}

/** Gives a worktree work of each kind. Returns the kinds of entry that its disk cannot hold. */
export async function fillWorktree(trial: Trial, path: string): Promise<string[]> {
  const at = (name: string): string => join(path, name);
  fs.writeFile(at("Caf\u00e9.txt"), "on this branch alone\n");
  await commitAll(trial, path);
  fs.writeFile(at("Tracked.txt"), "staged\n");
  await runGit(trial, path, "add", "Tracked.txt");
  fs.writeFile(at("Tracked.txt"), "edited\n");
  fs.writeFile(at("run.sh"), "untracked\n", "w", 0o750);
  fs.setMtime(at("run.sh"), 1_600_000_000_123_456);
  writeXattrs(at("run.sh"), [["user.self-test", "AQ=="]]);
  fs.mkdirs(at("build/empty"));
  // Large enough for the worker threads to be used.
  fs.writeFile(at("build/ignored.bin"), randomBytes(1 << 20));
  const links: [string, () => void][] = [
    ["symbolic links", () => fs.symlink("run.sh", at("link"))],
    ["hard links", () => fs.link(at("run.sh"), at("twin.sh"))],
  ];
  return links.filter(([, make]) => !succeeds(UNSUPPORTED, make)).map(([kind]) => kind);
}

/** What the disk and git show of a worktree, by name. It uses none of the code that captures or restores. */
export async function observeWorktree(trial: Trial, path: string): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  function visit(name: string): void {
    const place = join(path, name);
    const stats = fs.lstat(place);
    const facts: unknown[] = [stats.mode, stats.mtimeNs / 1000n, readXattrs(place)];
    if (stats.isFile()) facts.push(stats.nlink, createHash("sha256").update(fs.readFile(place)).digest("hex"));
    if (stats.isSymbolicLink()) facts.push(fs.readlink(place));
    found.set(name, facts.join());
    if (stats.isDirectory()) for (const child of fs.readdir(place)) if (child !== ".git") visit(join(name, child));
  }
  visit(".");
  found.set("git's status", await runGit(trial, path, "status", "--porcelain=v2", "--branch", "--ignored"));
  found.set("the staged changes", await runGit(trial, path, "diff", "--cached"));
  return found;
}

export function removeTrial(top: string): Promise<void> {
  return removeOurs(top);
}

async function commitAll(trial: Trial, checkout: string): Promise<void> {
  await runGit(trial, checkout, "add", "-A");
  await runGit(trial, checkout, "commit", "-qm", "Self-test");
}

/** These commands would run filters, so git sees no settings but the trial's own. */
function runGit({ top, signal }: Trial, folder: string, ...args: string[]): Promise<string> {
  const env = { HOME: top, XDG_CONFIG_HOME: top, GIT_CONFIG_GLOBAL: join(top, ".gitconfig"), GIT_CONFIG_NOSYSTEM: "1" };
  // A `.git` that a restore failed to bring back must not send git to a repository around the trial.
  return gitText(["-C", folder, ...args], { env: { ...env, GIT_CEILING_DIRECTORIES: top }, useIndex: true, signal });
}
