// What an archive or a restore is in the middle of. It is written before each step that a later run would have to
// finish or undo, and is named after the first path, whose lock its writer holds. A removal in the background
// has given that path up, so its journal is named after its token.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { isOrigin, isRoots, isSnapshotId, type Origin } from "../snapshot/manifest.js";
import { mkdirDurably, UNFINISHED, writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import type { Roots } from "../system/lists.js";
import { isPlainAbsolute } from "../system/names.js";
import { isText, listOf, oneOf, optional, shape, textWhere, tryJson } from "../system/shape.js";
import { type Checkout, isCheckoutRecord } from "./checkouts.js";
import { type Ground, groundOf, isGround } from "./ground.js";
import { digestName, isWorkspaceId, journalsFolder, storeNamesIn } from "./layout.js";
import type { JournalPlan } from "./restore-plan.js";

/** What every journal says. */
export interface JournalHead {
  /** In the name of everything temporary that the operation makes outside the store. */
  readonly token: string;
  readonly workspaceId: string;
  readonly snapshotId: string;
  readonly origin: Origin;
  /** Where the roots belong. */
  readonly paths: Roots;
  /** One for each root; `writeJournal` fills them in. */
  readonly grounds?: Ground[] | undefined;
}

export interface ArchiveJournal extends JournalHead {
  /** The checkout is in place; or whole, and perhaps under its hidden name; or being deleted. */
  readonly phase: "capturing" | "fencing" | "releasing";
  /** An earlier call took the snapshot, so undoing this archive leaves its record and refs alone. */
  readonly reused?: boolean | undefined;
  /** The checkouts that the record had before the capture, to put back if the snapshot is withdrawn. */
  readonly checkouts?: Checkout[] | undefined;
  /** The repositories that may hold a ref for the snapshot. */
  readonly repositories?: string[] | undefined;
  /** The private git directories that may hold our `locked` file. */
  readonly privateDirs?: string[] | undefined;
  /** What the caller asked for, in case recovery has to capture again. */
  readonly message?: string | undefined;
  readonly exclude?: string[] | undefined;
  readonly fullHistory?: boolean | undefined;
  readonly plain?: boolean | undefined;
  readonly unlock?: boolean | string | undefined;
  readonly deleteBranch?: boolean | undefined;
}

export interface RestoreJournal extends JournalHead {
  /** From `placing` on, roots may be in place. */
  readonly phase: "unpacking" | "placing";
  readonly plan: JournalPlan;
  /** The missing parents of the roots, outermost first. */
  readonly madeFolders: string[];
  /** The folder id of the first root, once it is unpacked. */
  readonly identity?: string | undefined;
  /** Whether it brings back all that the snapshot holds. */
  readonly whole?: boolean | undefined;
}

/** The workspace is archived and its path is free. Only the files in its hidden siblings are still to be deleted. */
export interface RemovalJournal extends JournalHead {
  readonly phase: "clearing";
}

export type Journal = ArchiveJournal | RestoreJournal | RemovalJournal;

const paths = listOf(textWhere(isPlainAbsolute));
const flag = optional(oneOf(true, false));
const operation = {
  token: textWhere(/^[0-9a-f]{8}$/),
  workspaceId: isWorkspaceId,
  snapshotId: isSnapshotId,
  origin: isOrigin,
  paths: isRoots,
  grounds: optional(listOf(isGround)),
};

export const isArchive = shape<ArchiveJournal>({
  ...operation,
  phase: oneOf("capturing", "fencing", "releasing"),
  repositories: optional(paths),
  privateDirs: optional(paths),
  message: optional(isText),
  exclude: optional(listOf(isText)),
  fullHistory: flag,
  reused: flag,
  checkouts: optional(listOf(isCheckoutRecord)),
  plain: flag,
  unlock: (value) => flag(value) || isText(value),
  deleteBranch: flag,
});

export const isRestore = shape<RestoreJournal>({
  ...operation,
  phase: oneOf("unpacking", "placing"),
  plan: (value): value is JournalPlan => typeof value === "object" && value !== null,
  madeFolders: paths,
  identity: optional(isText),
  whole: flag,
});

export const isRemoval = shape<RemovalJournal>({ ...operation, phase: oneOf("clearing") });

function isJournal(value: unknown): value is Journal {
  return isArchive(value) || isRestore(value) || isRemoval(value);
}

export function newToken(): string {
  return randomBytes(4).toString("hex");
}

export function journalFile(store: string, firstPath: string): string {
  return join(journalsFolder(store), `${digestName(`path ${firstPath}`)}.json`);
}

export function fileOfJournal(store: string, { phase, token, paths }: Journal): string {
  return phase === "clearing" ? removalFile(store, token) : journalFile(store, paths[0]);
}

export async function writeJournal(store: string, journal: Journal): Promise<void> {
  const grounds = journal.paths.map((path) => groundOf(path, "madeFolders" in journal ? journal.madeFolders : []));
  await mkdirDurably(journalsFolder(store));
  await writeDurably(fileOfJournal(store, journal), JSON.stringify({ ...journal, grounds }));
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
  const files = storeNamesIn(journalsFolder(store)).map((name) => join(journalsFolder(store), name));
  return files.flatMap((file) => {
    const bytes = file.endsWith(".json") ? fs.ifPresent(() => fs.readFile(file)) : undefined;
    return bytes ? { file, content: tryJson(bytes.toString()) } : [];
  });
}

/** Not synced: every step of recovery can be taken twice. */
export function clearJournal(store: string, firstPath: string): void {
  clear(journalFile(store, firstPath));
}

export function clearRemoval(store: string, { token }: JournalHead): void {
  clear(removalFile(store, token));
}

function clear(file: string): void {
  fs.ifPresent(() => fs.unlink(file + UNFINISHED));
  fs.ifPresent(() => fs.unlink(file));
}

function removalFile(store: string, token: string): string {
  return join(journalsFolder(store), `removal-${token}.json`);
}
