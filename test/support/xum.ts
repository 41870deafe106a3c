// Patch snapshots in the format that xum writes, made with the git commands that define it.
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const ID = "a1b2c3d4e5";

/** Saves the sandbox's worktree as patches and removes it. */
export function takePatchSnapshot(box) {
  const sessionDir = join(box.root, "sessions", ID);
  const stateDir = join(sessionDir, "archive-state");
  mkdirSync(stateDir, { recursive: true });
  const project = {
    ...{ projectPath: box.repo, projectName: "repo", storageKey: "repo", trunkBranch: "main" },
    branchName: box.sh("git rev-parse --abbrev-ref HEAD"),
    baseSha: box.sh("git merge-base main HEAD"),
    headSha: box.sh("git rev-parse HEAD"),
  };
  for (const [key, name, command] of [
    ["committedPatchPath", "repo.series.mbox", `format-patch --stdout --binary ${project.baseSha}..HEAD`],
    ["stagedPatchPath", "repo.staged.patch", "diff --cached --binary"],
    ["unstagedPatchPath", "repo.unstaged.patch", "diff --binary"],
  ]) {
    box.sh(`git ${command} >"${stateDir}/${name}"`);
    if (statSync(join(stateDir, name)).size > 0) project[key] = `archive-state/${name}`;
  }
  const record = {
    version: 1,
    capturedAt: new Date().toISOString(),
    stateDirPath: "archive-state",
    projects: [project],
  };
  writeFileSync(join(stateDir, "metadata.json"), JSON.stringify(record));
  box.sh('git worktree remove --force "$WS"', box.repo);
  return { sessionDir, stateDir, record };
}
