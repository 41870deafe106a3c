// Puts back what a worktree relies on in the shared repository besides objects and branches, where it is missing.
import { createHash } from "node:crypto";
import { plural, quote } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import { appended, isOn, parseGitConfig, settingOf, withSetting } from "../files/config.js";
import { readRepository } from "../files/disk.js";
import { lfsObjectPath, lfsStorage } from "../lfs.js";
import type { AttachJob, Delivery } from "./job.js";
import { addShared, editShared } from "./shared-file.js";

export async function addLfsObjects({
  members,
  repository,
  token,
  stream,
  notices,
}: Omit<Delivery, "checkout">): Promise<void> {
  const storage = lfsStorage(repository);
  for (const { path } of members) {
    const oid = /\/lfs\/(?:objects\/..\/..\/)?([0-9a-f]{64})$/.exec(path)?.[1];
    if (oid === undefined) continue;
    const hash = createHash("sha256");
    async function* hashed(): AsyncGenerator<Uint8Array> {
      for await (const chunk of stream(path)) {
        hash.update(chunk);
        yield chunk;
      }
    }
    await addShared(repository, storage, lfsObjectPath(storage, oid), token, hashed(), () => {
      if (hash.digest("hex") === oid) return true;
      const message = `The LFS object ${oid.slice(0, 12)} does not match its name and was not put back.`;
      notices.push({ code: "lfs-object-corrupt", message });
      return false;
    });
  }
}

/** Without the files that `MERGE_RR` names, git 2.39 crashes on the next commit. */
export async function addRerere({ checkout: { shared }, members, repository, token, stream }: Delivery): Promise<void> {
  const { commonDir } = repository;
  for (const file of shared.rerere) {
    const name = `${shared.members}/rr-cache/${file}`;
    if (!members.some(({ path }) => path === name) || fs.exists(`${commonDir}/rr-cache/${file}`)) continue;
    await addShared(repository, commonDir, `${commonDir}/rr-cache/${file}`, token, stream(name));
  }
}

/** Only another clone gets the patterns: if the original repository lacks one, someone took it out on purpose. */
export async function addExcludes({
  checkout,
  plan,
  repository: { commonDir },
  token,
  notices,
}: AttachJob): Promise<void> {
  if (plan.isOriginal) return;
  let missing: string[] = [];
  await editShared(commonDir, "info/exclude", token, (text) => {
    const present = new Set(text.split("\n"));
    missing = checkout.shared.exclude.filter((line) => !present.has(line));
    return missing.length === 0 ? text : appended(text, `${missing.join("\n")}\n`);
  });
  if (missing.length === 0 || plan.repository === undefined) return;
  const file = `${commonDir}/info/exclude`;
  const message = `Added ${plural(missing.length, "pattern")} from the archived repository to ${quote(file)}.`;
  notices.push({ code: "excludes-added", message, paths: [file] });
}

/** Turns on the extensions without which git would misread the private directory. */
export async function addExtensions(job: AttachJob): Promise<void> {
  const { checkout, plan, staged, token, notices } = job;
  const { commonDir, settings } = readRepository(job.repository.commonDir);
  const lacks = (key: (typeof checkout.shared.extensions)[number]): boolean =>
    checkout.shared.extensions.includes(key) && !isOn(settings, `extensions.${key}`);
  const note = (key: string): void => {
    const message = `Turned on extensions.${key} in ${quote(commonDir)}, because the worktree uses it.`;
    notices.push({ code: "extension-enabled", message, paths: [`${commonDir}/config`] });
  };
  if (lacks("worktreeconfig") && fs.exists(`${staged}/config.worktree`)) {
    await enableWorktreeConfig(commonDir, token);
    note("worktreeConfig");
  }
  const isRelative = checkout.links.some(({ kind, text }) => kind === "gitdir" && !text.startsWith("/"));
  if (lacks("relativeworktrees") && isRelative && plan.hasNewGit) {
    await editShared(commonDir, "config", token, (text) =>
      withSetting(withSetting(text, "core", "repositoryformatversion", "1"), "extensions", "relativeWorktrees", "true"),
    );
    note("relativeWorktrees");
  }
  job.repository = readRepository(commonDir);
}

/** As git does, this moves the two settings that would from now on apply to every worktree to the main one's file. */
async function enableWorktreeConfig(commonDir: string, token: string): Promise<void> {
  const { settings } = readRepository(commonDir);
  const moved = ["bare", "worktree"].filter((key) => isOn(settings, `core.${key}`));
  await editShared(commonDir, "config.worktree", token, (text) =>
    moved.reduce((result, key) => withSetting(result, "core", key, settingOf(settings, `core.${key}`)), text),
  );
  await editShared(commonDir, "config", token, (text) => {
    if (isOn(parseGitConfig(text), "extensions.worktreeconfig")) return text;
    const rest = moved.reduce((result, key) => withSetting(result, "core", key, undefined), text);
    return withSetting(rest, "extensions", "worktreeConfig", "true");
  });
}
