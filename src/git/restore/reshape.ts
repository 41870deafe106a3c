// Turns a staged private directory into something else: one with another ref format, or a repository of its own.
import { basename, dirname } from "node:path";
import { isBranchName, type SharedCheckout } from "../../snapshot/git-record.js";
import { removeOurs } from "../../system/discard.js";
import * as fs from "../../system/fs.js";
import { formatSection } from "../files/config.js";
import { readLines } from "../files/disk.js";
import { type GitCall, git } from "../run.js";
import type { AttachJob } from "./job.js";
import { replaceStaged } from "./staged.js";

/** Git migrates no worktree, so for a moment the private directory poses as a repository with borrowed objects. */
export async function convertRefs(job: AttachJob): Promise<void> {
  const { staged, checkout, repository, signal } = job;
  for (const name of ["commondir", "packed-refs", "worktrees"]) await removeOurs(`${staged}/${name}`);
  fs.mkdirs(`${staged}/refs`);
  replaceStaged(staged, "config", formatSettings(checkout, []));
  const call: GitCall = { gitDir: staged, paths: { GIT_OBJECT_DIRECTORY: [repository.commonDir, "/objects"] }, signal };
  await git(["refs", "migrate", `--ref-format=${repository.refFormat}`], { ...call, writes: true });

  // A worktree has no packed refs.
  for (const [oid, ref = ""] of readLines(`${staged}/packed-refs`).map((line) => line.split(" "))) {
    if (!ref.startsWith("refs/") || !isBranchName(ref)) continue;
    fs.mkdirs(dirname(`${staged}/${ref}`));
    replaceStaged(dirname(`${staged}/${ref}`), basename(ref), `${oid}\n`);
  }
  for (const name of ["config", "packed-refs"]) await removeOurs(`${staged}/${name}`);
  replaceStaged(staged, "commondir", "../..\n");
}

/** What is left to add is what any repository gets: objects and branches. */
export async function makeRepository(job: Omit<AttachJob, "repository">): Promise<void> {
  const { staged, checkout } = job;
  const { extensions, remote, partial } = checkout.shared;
  for (const name of ["commondir", "gitdir", "locked", "objects"]) await removeOurs(`${staged}/${name}`);
  for (const name of ["objects/info", checkout.refFormat === "files" ? "refs/heads" : "refs"])
    fs.mkdirs(`${staged}/${name}`);
  let config = formatSettings(checkout, extensions.includes("worktreeconfig") ? ["worktreeConfig"] : []);
  if (remote) {
    config += formatSection("remote", remote.name, [
      { key: "url", value: remote.url },
      { key: "fetch", value: `+refs/heads/*:refs/remotes/${remote.name}/*` },
      ...(partial ? [{ key: "promisor", value: "true" }] : []),
    ]);
  }
  replaceStaged(staged, "config", config);
}

function formatSettings({ objectFormat, refFormat }: SharedCheckout, switches: string[]): string {
  const extensions = switches.map((key) => ({ key, value: "true" }));
  if (objectFormat !== "sha1") extensions.push({ key: "objectFormat", value: objectFormat });
  if (refFormat !== "files") extensions.push({ key: "refStorage", value: refFormat });
  const core = formatSection("core", undefined, [
    { key: "repositoryformatversion", value: extensions.length > 0 ? "1" : "0" },
    { key: "bare", value: "false" },
    { key: "logallrefupdates", value: "true" },
  ]);
  return extensions.length > 0 ? core + formatSection("extensions", undefined, extensions) : core;
}
