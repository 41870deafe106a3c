// What an archive or a restore is in the middle of. It is written before each step that a later run would have to
// finish or undo, and is named after the first path, whose lock its writer holds.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { isOrigin, isRoots, isSnapshotId, type Origin } from "../snapshot/manifest.js";
import { mkdirDurably, UNFINISHED, writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { isPlainAbsolute } from "../system/names.js";
import { isText, listOf, oneOf, optional, shape, textWhere, tryJson } from "../system/shape.js";
import { digestName, isWorkspaceId, journalsFolder, namesIn } from "./layout.js";

/**
 * An archive goes through `capturing` (the checkout is in place), `fencing` (it may be under its hidden name, and is
 * whole) and `releasing` (it is being deleted). A restore goes through `unpacking` and `placing` (roots may be in place).
 */
export type Phase = "capturing" | "fencing" | "releasing" | "unpacking" | "placing";

export interface Journal {
  phase: Phase;
  /** In the name of everything temporary that the operation makes outside the store. */
  token: string;
  workspaceId: string;
  snapshotId: string;
  origin: Origin;
  /** Where the roots belong. */
  paths: string[];
  /** Archive: the repositories that may hold a ref for the snapshot. */
  repositories?: string[] | undefined;
  /** Archive: the private git directories that may hold our `locked` file. */
  privateDirs?: string[] | undefined;
  /** Restore: the missing parents of the roots, outermost first. */
  madeFolders?: string[] | undefined;
  /** Restore: the identity of the first root, once it is unpacked. */
  identity?: string | undefined;
  /** Restore: whether it brings back all that the snapshot holds. */
  whole?: boolean | undefined;
  /** Restore: what git is to be told, as src/git plans it. */
  plan?: unknown;
}

const paths = optional(listOf(textWhere(isPlainAbsolute)));
const isJournal = shape<Journal>({
  phase: oneOf<Phase>("capturing", "fencing", "releasing", "unpacking", "placing"),
  token: textWhere(/^[0-9a-f]{8}$/),
  workspaceId: isWorkspaceId,
  snapshotId: isSnapshotId,
  origin: isOrigin,
  paths: isRoots,
  repositories: paths,
  privateDirs: paths,
  madeFolders: paths,
  identity: optional(isText),
  whole: optional(oneOf(true, false)),
  plan: (_): _ is unknown => true,
});

export function isRestore({ phase }: Journal): boolean {
  return phase === "unpacking" || phase === "placing";
}

export function newToken(): string {
  return randomBytes(4).toString("hex");
}

export function journalFile(store: string, firstPath: string): string {
  return join(journalsFolder(store), `${digestName(`path ${firstPath}`)}.json`);
}

export async function writeJournal(store: string, journal: Journal): Promise<void> {
  await mkdirDurably(journalsFolder(store));
  await writeDurably(journalFile(store, journal.paths[0] as string), JSON.stringify(journal));
}

export function readJournal(store: string, firstPath: string): Journal | undefined {
  const file = journalFile(store, firstPath);
  const bytes = fs.ifPresent(() => fs.readFile(file));
  if (!bytes) return undefined;
  const journal = tryJson(bytes.toString());
  if (isJournal(journal) && journal.paths[0] === firstPath) return journal;
  throw new WsArchiveError(
    "INTERRUPTED",
    `the journal of an interrupted operation on ${quote(firstPath)} cannot be read`,
    `look for a folder named .ws-* beside that path, then delete ${quote(file)}`,
    { paths: [file] },
  );
}

/** The journals of running and of interrupted operations. One that is damaged concerns only its own path. */
export function listJournals(store: string): Journal[] {
  return readAll(store)
    .map(({ content }) => content)
    .filter(isJournal);
}

export function damagedJournals(store: string): string[] {
  return readAll(store).flatMap(({ file, content }) => (isJournal(content) ? [] : file));
}

function readAll(store: string): { file: string; content: unknown }[] {
  const files = namesIn(journalsFolder(store)).map((name) => join(journalsFolder(store), name));
  return files.flatMap((file) => {
    const bytes = file.endsWith(".json") ? fs.ifPresent(() => fs.readFile(file)) : undefined;
    return bytes ? { file, content: tryJson(bytes.toString()) } : [];
  });
}

/** Not synced: every step of recovery can be taken twice. */
export function clearJournal(store: string, firstPath: string): void {
  const file = journalFile(store, firstPath);
  fs.ifPresent(() => fs.unlink(file + UNFINISHED));
  fs.ifPresent(() => fs.unlink(file));
}
