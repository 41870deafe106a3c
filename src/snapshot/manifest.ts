// The first member of a snapshot: what it is of.
import type { Changes } from "../report/changes.js";
import { damaged, WsArchiveError } from "../report/errors.js";
import type { Roots } from "../system/lists.js";
import { byParent, isPlainAbsolute, isPlainRelative, isWithin, parentOf } from "../system/names.js";
import { isCount, isNumber, isText, listOf, oneOf, optional, shape, textWhere, tryJson } from "../system/shape.js";
import { type Area, areaOf, rootName } from "./entry.js";
import { type GitRecord, isGitRecord, privateAreasOf } from "./git-record.js";

export const FORMAT = 1;
/**
 * Only of a snapshot with `leftOut`, which a reader of format 1 would take for a whole one, or with a `localBase`,
 * which it would take for pushed.
 */
export const FORMAT_WITH_GAPS = 2;
export const MANIFEST_NAME = "manifest.json";

/** Who asked for an operation: a person, or a model through a tool. */
export type Origin = "user" | "agent";

/** Why a snapshot was taken: to save the state, or so that going back from it can be taken back. */
export type Purpose = "save" | "undo";

/** What a workspace held. Files count links and pipes too, and never folders or what is in a git directory. */
export interface Counts {
  /** Commits on HEAD that the remote's default branch lacked. */
  commits: number;
  /** Tracked paths that were staged, changed or deleted. */
  changed: number;
  /** Files that git neither tracked nor ignored. */
  untracked: number;
  /** Files that git ignored. */
  ignored: number;
  /** All saved files, those in git directories too. */
  files: number;
}

/** What a person excluded from a snapshot. */
export interface Dropped {
  /** The patterns that were in force. */
  patterns: string[];
  /** The topmost paths that were left out; at most 100. */
  paths: string[];
  /** How many files were left out. */
  files: number;
  /** Their length. */
  bytes: number;
}

const REASONS = ["unreadable", "device", "too-long", "disposable", "worktree", "huge"] as const;

/** Something that was in a checkout and of which its snapshot knows nothing, not even an entry. */
export interface LeftOut {
  /** The topmost such path. */
  path: string;
  /** The first three could not be saved. A checkpoint leaves out the others by choice. */
  reason: (typeof REASONS)[number];
}

export interface Manifest {
  format: number;
  kind: "snapshot";
  workspace: string;
  snapshot: string;
  /** Taken before the first look at the workspace, so that no write after it can go unnoticed. */
  createdAt: string;
  origin: Origin;
  /** Releases before 0.3.0 wrote none: ask `isUndoSnapshot`. */
  purpose?: Purpose | undefined;
  /** Of an undo snapshot, the one that the whole checkout was about to go back to. */
  goingBackTo?: string | undefined;
  message?: string | undefined;
  branch?: string | undefined;
  /** The snapshot of this workspace that the checkout was last captured as, or fully restored from. */
  parent?: string | undefined;
  /** The repository of the first root: its main checkout, or its git directory if it is bare. */
  repository?: string | undefined;
  /** Larger than that of every snapshot that the store had at the time. */
  order?: number | undefined;
  roots: Roots;
  repositories: GitRecord;
  /** A person asked for all history to be packed. */
  fullHistory?: true | undefined;
  layers: string[];
  counts: Counts;
  bytes: number;
  diskBytes: number;
  /** The space of the saved files that also had a name outside, such as in a package cache. */
  linkedBytes?: number | undefined;
  dropped?: Dropped | undefined;
  /** Present if it lacks its disposable files, by `slim` or as a checkpoint: the tools' folders that held any. */
  slimmed?: string[] | undefined;
  /** By their names as entries. Nothing may be removed or replaced there on the strength of this snapshot. */
  leftOut?: LeftOut[] | undefined;
  /**
   * Present if a later checkpoint in the same `boot` may go by the entries' times. `held` has the inodes for which it
   * may not, because they were open or mapped for writing.
   */
  times?: { boot: string; held: number[] } | undefined;
  /** What differs from its parent. Absent if there is none, or it could not be read. */
  changes?: Changes | undefined;
  /** Digests of the notices about the checkout that this checkpoint gave or kept back, so that the next repeats none. */
  told?: string[] | undefined;
  /** By entry, a hash of what each git index says, which a mere refresh of the index leaves as it is. */
  indexes?: Record<string, string> | undefined;
}

export interface LayerManifest {
  format: number;
  kind: "layer";
  /** Its id. Release 0.1.0 wrote none. */
  layer?: string | undefined;
  createdAt: string;
}

export const isSnapshotId = textWhere(/^\d{4,12}-[0-9a-f]{8}$/);
export const isLayerId = textWhere(/^[0-9a-f]{32}$/);
export const isOrigin = oneOf<Origin>("user", "agent");
export const isPurpose = oneOf<Purpose>("save", "undo");
export const isTime = textWhere((text) => /^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(text) && !Number.isNaN(Date.parse(text)));
export const isCounts = shape<Counts>({
  commits: isCount,
  changed: isCount,
  untracked: isCount,
  ignored: isCount,
  files: isCount,
});

export const MOST_ROOTS = 256;

export function isRoots(value: unknown): value is Roots {
  if (!listOf(textWhere(isPlainAbsolute))(value) || value.length === 0 || value.length > MOST_ROOTS) return false;
  return value.every((root, index) => value.every((other, at) => at === index || !isWithin(root, other)));
}

const isManifest = shape<Manifest>({
  format: oneOf(FORMAT, FORMAT_WITH_GAPS),
  kind: oneOf("snapshot"),
  workspace: textWhere((id) => id !== ""),
  snapshot: isSnapshotId,
  createdAt: isTime,
  origin: isOrigin,
  purpose: optional(isPurpose),
  goingBackTo: optional(isSnapshotId),
  message: optional(isText),
  branch: optional(isText),
  parent: optional(isSnapshotId),
  repository: optional(textWhere(isPlainAbsolute)),
  order: optional(isCount),
  roots: isRoots,
  repositories: isGitRecord,
  fullHistory: optional(oneOf(true)),
  layers: listOf(isLayerId),
  counts: isCounts,
  bytes: isCount,
  diskBytes: isCount,
  linkedBytes: optional(isCount),
  dropped: optional(
    shape<Dropped>({ patterns: listOf(isText), paths: listOf(isText), files: isCount, bytes: isCount }),
  ),
  slimmed: optional(listOf(isText)),
  leftOut: optional(listOf(shape<LeftOut>({ path: textWhere(isPlainRelative), reason: oneOf(...REASONS) }))),
  times: optional(shape<NonNullable<Manifest["times"]>>({ boot: isText, held: listOf(isNumber) })),
  changes: optional(
    shape<Changes>({
      deleted: listOf(isText),
      changed: listOf(isText),
      added: listOf(isText),
      counts: shape<Changes["counts"]>({ deleted: isCount, changed: isCount, added: isCount }),
      git: optional(oneOf(true)),
    }),
  ),
  told: optional(listOf(isText)),
  indexes: optional(shape<Record<string, string>>({})),
});

const isLayerManifest = shape<LayerManifest>({
  format: oneOf(FORMAT),
  kind: oneOf("layer"),
  layer: optional(isLayerId),
  createdAt: isTime,
});

export function parseManifest(bytes: Buffer): Manifest | LayerManifest {
  const value = tryJson(bytes.toString());
  if (shape<{ format: number }>({ format: isCount })(value) && value.format > FORMAT_WITH_GAPS) {
    throw new WsArchiveError(
      "NEWER_FORMAT",
      `the snapshot has format ${value.format}, which is newer than this version reads (${FORMAT_WITH_GAPS})`,
      "upgrade ws-archive",
    );
  }
  if (isLayerManifest(value)) return value;
  if (isManifest(value) && (value.leftOut ?? []).every(({ path }) => areaOf(areasOf(value), path))) return value;
  throw damaged("its manifest is not valid");
}

/** Makes a test of whether an entry's name is at or beneath a path that was left out. */
export function leftOutTest(leftOut: readonly Pick<LeftOut, "path">[] = []): (path: string) => boolean {
  const tops = new Set(leftOut.map(({ path }) => path));
  const isBeneath = (path: string): boolean => path !== "" && (tops.has(path) || isBeneath(parentOf(path)));
  const isInside = byParent(isBeneath);
  return (path) => tops.size > 0 && (isInside(path) || tops.has(path));
}

export function rootAreas(paths: readonly string[]): Area[] {
  return paths.map((path, index) => ({ name: rootName(index), path, location: path }));
}

/** Every folder that a snapshot holds, where it was captured. */
export function areasOf(manifest: Manifest): Area[] {
  return [...rootAreas(manifest.roots), ...privateAreasOf(manifest.repositories)];
}
