// The doctor's checks of what interrupted operations leave, and their repair.

import { join } from "node:path";
import type { Context } from "../../call/context.js";
import { FETCH_TOKEN } from "../../git/fetch.js";
import { namesIn as reachableNamesIn, readRepository } from "../../git/files/disk.js";
import { releaseHistory } from "../../git/restore/history.js";
import { temporaryName } from "../../git/restore/job.js";
import { toWsArchiveError } from "../../report/errors.js";
import type { Finding } from "../../report/finding.js";
import { plural, quote } from "../../report/text.js";
import { damagedJournals, isRestore, type Journal, listJournals } from "../../store/journal.js";
import { clearLeftovers, findLeftovers } from "../../store/leftovers.js";
import { withExclusiveStore, withSharedStore } from "../../store/locks.js";
import { readWorkspaces } from "../../store/records.js";
import { isRunning } from "../../store/removals.js";
import * as fs from "../../system/fs.js";
import { isLocked, withFolderLock } from "../../system/platform/lock.js";
import { eachPaced } from "../../system/threads/pace.js";
import { noteStrays, recover } from "../../transaction/recover.js";

const FIX = "run ws-archive doctor --fix";

export async function checkInterrupted(context: Context, fix: boolean): Promise<Finding[]> {
  const findings = damagedJournals(context.store).map((file): Finding => {
    const hint = "look for folders named .ws-* beside your workspaces, then delete it";
    return { status: "problem", message: `the journal ${quote(file)} cannot be read`, hint, paths: [file] };
  });
  for (const journal of listJournals(context.store)) findings.push(...(await checkJournal(context, journal, fix)));
  return findings.length > 0 ? findings : [{ status: "ok", message: "no operation is half done" }];
}

async function checkJournal(context: Context, journal: Journal, fix: boolean): Promise<Finding[]> {
  const { paths, token } = journal;
  const what = `the ${isRestore(journal) ? "restore" : "archive"} of ${quote(paths[0])}`;
  if (await isRunning(context, journal)) return [{ status: "ok", message: `${what} is running`, paths }];
  if (!listJournals(context.store).some((other) => other.token === token)) return [];
  if (!fix) return [{ status: "problem", message: `${what} was interrupted`, hint: FIX, paths }];
  try {
    const how = await withSharedStore(context, () => recover(context, journal, { cautious: true, mayRewrite: true }));
    // The finding says the same.
    if (context.notices.at(-1)?.code === "recovered") context.notices.pop();
    return how === undefined ? [] : [{ status: "fixed", message: `${how} ${what}`, paths }];
  } catch (cause) {
    const { message, hint } = toWsArchiveError(cause);
    return [{ status: "problem", message: `${what} was interrupted, and stays so: ${message}`, hint, paths }];
  }
}

/** Only in a store that nobody uses is a lock or a temporary file known to be stale. */
export async function checkLeftovers(context: Context, fix: boolean): Promise<Finding[]> {
  const { store, signal } = context;
  const clean: Finding[] = [{ status: "ok", message: "no stale lock or temporary file is in the store" }];
  if ((await findLeftovers(store)).length === 0) return clean;
  if (await isLocked(store, signal)) return [{ status: "ok", message: "not looked for, because the store is in use" }];
  return withExclusiveStore(context, async (): Promise<Finding[]> => {
    const paths = await findLeftovers(store);
    const files = plural(paths.length, "stale lock or temporary file", "stale locks or temporary files");
    if (paths.length === 0) return clean;
    if (!fix) return [{ status: "warning", message: `the store has ${files}`, hint: FIX, paths }];
    await clearLeftovers(context);
    return [{ status: "fixed", message: `removed ${files}`, paths }];
  });
}

/** A fetch has no journal, so the repositories that records name are looked at. While one runs, it holds their lock. */
export async function checkFetches({ store, signal }: Context, fix: boolean): Promise<Finding[]> {
  const records = (await readWorkspaces(store)).flatMap(({ snapshots }) => snapshots);
  const findings: Finding[] = [];
  for (const repository of new Set(records.flatMap(({ repositories }) => repositories))) {
    const objects = join(repository, "objects");
    const names = reachableNamesIn(objects).filter((name) => name.startsWith(temporaryName(FETCH_TOKEN, "")));
    const paths = names.map((name) => join(objects, name));
    if (paths.length === 0 || (await isLocked(repository, signal))) continue;
    const what = "temporary files of an interrupted fetch";
    if (fix)
      await withFolderLock(repository, { signal }, () => releaseHistory(readRepository(repository), FETCH_TOKEN));
    findings.push(
      fix
        ? { status: "fixed", message: `removed the ${what} from ${quote(repository)}`, paths }
        : { status: "warning", message: `${quote(repository)} has ${what}`, hint: FIX, paths },
    );
  }
  return findings;
}

/** Hidden siblings are only named: one may hold work, or belong to an operation of another store. */
export async function checkStrays(context: Context): Promise<Finding[]> {
  const known = new Set<string>();
  for (const { snapshots, checkouts } of await readWorkspaces(context.store)) {
    for (const path of [...snapshots.flatMap(({ paths }) => paths), ...checkouts.map(({ path }) => path)])
      known.add(path);
  }
  const looking: Context = { ...context, notices: [] };
  await eachPaced(known, (path) => noteStrays(looking, path), context.signal);
  const tokens = listJournals(context.store).map(({ token }) => token);
  const isStray = (path: string): boolean => !tokens.some((token) => path.endsWith(token)) && fs.exists(path);
  const strays = looking.notices.filter(({ paths }) => paths?.some(isStray));
  if (strays.length === 0) return [{ status: "ok", message: "no hidden folder is left beside a known workspace" }];
  return strays.map(({ message, paths }) => ({ status: "warning", message, paths }));
}
