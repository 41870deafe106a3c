// Every operation, one row each. A row becomes a method of the archiver, and its comment that method's documentation.
import { callback, count, either, flag, kind, origin, required, text, texts, textUpTo } from "../call/options.js";
import { operation } from "../call/perform.js";
import { MOST_ROOTS } from "../snapshot/manifest.js";
import { isWorkspaceId } from "../store/layout.js";
import { isCount, isText, listOf, oneOf, optional, shape, textWhere } from "../system/shape.js";
import { archive, capture } from "./checkout/archive.js";
import { checkpoint } from "./checkout/checkpoint.js";
import { identify } from "./checkout/identify.js";
import { releaseCaptured } from "./checkout/release.js";
import { unarchive } from "./checkout/unarchive.js";
import { unarchiveAll } from "./checkout/unarchive-all.js";
import { unarchivePatches } from "./checkout/unarchive-patches.js";
import { recoverFiles, undo } from "./checkout/undo.js";
import { doctor } from "./doctor/index.js";
import { status } from "./fleet/status.js";
import { sweep } from "./fleet/sweep.js";
import { worktrees } from "./fleet/worktrees.js";
import { addRecipient, removeRecipient, rotateKey } from "./key/access.js";
import { exportKey, importKey, protectKey } from "./key/file.js";
import { showKey } from "./key/session.js";
import { cat } from "./read/cat.js";
import { diff } from "./read/diff.js";
import { extract } from "./read/extract.js";
import { fetch } from "./read/fetch.js";
import { find } from "./read/find.js";
import { search } from "./read/search.js";
import { show } from "./read/show.js";
import { exportSnapshot } from "./recovery/export.js";
import { salvage } from "./recovery/salvage.js";
import { selfTest } from "./recovery/self-test.js";
import { verify } from "./recovery/verify.js";
import { listRemote } from "./remote/list-remote.js";
import { pull } from "./remote/pull.js";
import { push } from "./remote/push.js";
import { forget } from "./upkeep/forget.js";
import { list } from "./upkeep/list.js";
import { log } from "./upkeep/log.js";
import { pin, unpin } from "./upkeep/pin.js";
import { prune } from "./upkeep/prune.js";
import { slim } from "./upkeep/slim.js";

const workspaceId = kind(isWorkspaceId, "an id of 1 to 80 characters");
const message = textUpTo(10_000, 0);
const remote = either(text, kind(oneOf(true), "true for the one in the config file"));
const hook = kind(shape({ lockPrefix: optional(textWhere(/\S/)) }), "an object whose lockPrefix is not blank");
const map = kind(
  (value): value is Record<string, string> =>
    Object.prototype.toString.call(value) === "[object Object]" && Object.values(Object(value)).every(isText),
  'an object such as { "/home/ann": "/Users/ann" }',
);
const extraPaths = kind(
  (value): value is string[] => texts.fits(value) && value.length < MOST_ROOTS,
  `a list of fewer than ${MOST_ROOTS} paths`,
);
const patterns = kind(
  (value): value is string[] => listOf(text.fits)(value) && value.length > 0,
  "a list of one pattern or more",
);
const limit = kind((value): value is number => isCount(value) && value > 0, "a whole number above 0");
const bytes = kind((value) => value instanceof Uint8Array, "bytes");
const snapshots = listOf(shape({ workspaceId: isText, snapshotId: isText }));
const plan = kind(shape({ snapshots, layers: listOf(shape({ id: isText })) }), "the result of a dry run");

const SNAPSHOT = { workspace: required(text), snapshot: text };
const SCOPE = { workspace: text, snapshot: text };
const RESTORE = { ...SNAPSHOT, to: text, repo: text, map, filesOnly: flag };
const DELETION = { workspaces: texts, dryRun: flag, only: plan };
const ARCHIVE = {
  path: required(text),
  extraPaths,
  workspaceId,
  keep: flag,
  ifChanged: flag,
  plain: flag,
  dryRun: flag,
  exclude: texts,
  fullHistory: flag,
  message,
  unlock: flag,
  background: flag,
  deleteBranch: flag,
  hook,
};

export const OPERATIONS = {
  /** Saves all of a workspace in a snapshot, reads that back, and removes the checkout. */
  archive: operation(archive, ARCHIVE, { changes: true, agents: true }),
  /** Saves the checkout around a folder if it has changed, at the cost of what changed. The checkout stays. */
  checkpoint: operation(
    checkpoint,
    { path: text, workspaceId, message, whole: flag, hook },
    { changes: true, agents: true },
  ),
  /** The first half of `archive`: its checks and its snapshot. The checkout stays. */
  capture: operation(capture, ARCHIVE, { changes: true, agents: true }),
  /** The second half: removes a captured checkout, in this process or a later one. Captures again if it has changed. */
  release: operation(releaseCaptured, { workspaceId: required(workspaceId) }, { changes: true, agents: true }),
  /** Brings a workspace back as it was. It overwrites nothing, and the snapshot stays. */
  unarchive: operation(
    unarchive,
    { ...RESTORE, inPlace: flag, dryRun: flag, remote, expectedPath: text, acceptChanged: flag },
    { changes: true, agents: true },
  ),
  /** Takes the checkout around a folder back one step, or puts back some paths. It saves the present state first. */
  undo: operation(undo, { path: text, paths: texts, snapshot: text, dryRun: flag }, { changes: true }),
  /** Puts back files that are missing, from the checkpoints. It overwrites nothing, and changes no git state. */
  recoverFiles: operation(
    recoverFiles,
    { path: required(text), paths: required(texts), snapshot: text },
    { changes: true, agents: true },
  ),
  /** Rebuilds checkouts from a patch snapshot that xum took by itself, at the places that the host gives. */
  unarchivePatches: operation(
    unarchivePatches,
    {
      workspaceId: required(workspaceId),
      stateDir: required(text),
      record: kind((_): _ is unknown => true, "xum's record"),
      checkouts: required(kind(listOf(shape({ repo: isText, path: isText })), "a list of { repo, path }")),
      askedBy: origin,
    },
    { changes: true, action: "unarchive" },
  ),

  /** The linked worktrees of some repositories, what each holds and costs. It changes nothing and needs no key. */
  status: operation(status, { dirs: texts }),
  /** The linked worktrees of some repositories, from their registrations alone. */
  worktrees: operation(worktrees, { repositories: texts }),
  /** Archives the worktrees that all the given rules pick. It goes on past one that fails, and does not ask. */
  sweep: operation(
    sweep,
    {
      dirs: texts,
      idleMs: count,
      merged: flag,
      freeBytes: count,
      exclude: texts,
      unlock: flag,
      deleteBranch: flag,
      dryRun: flag,
      only: texts,
    },
    { changes: true },
  ),
  /** Restores every workspace that has no checkout on disk. It goes on past one that fails. */
  unarchiveAll: operation(unarchiveAll, { map, filesOnly: flag, dryRun: flag }, { changes: true, logged: false }),
  /** Whose checkout a folder is, and where its branch left the trunk. It changes nothing. */
  identify: operation(identify, { path: required(text), trunk: kind(isText, "the name of a branch") }),

  /** A snapshot's branch, unpushed commits and uncommitted files. Like the next five, it needs no repository. */
  show: operation(show, { ...SNAPSHOT, all: flag }),
  /** Finds files by name and content, in all snapshots. It goes on past one that cannot be read, and names it. */
  find: operation(find, { ...SCOPE, pattern: required(text), grep: text }),
  /** Looks for text in the work, file names, commit messages and notes of all snapshots. */
  search: operation(search, { ...SCOPE, text: required(textUpTo(1000)) }),
  /** A snapshot's uncommitted work, untracked files included, as a patch that `git apply` takes on its HEAD. */
  diff: operation(diff, {
    ...SNAPSHOT,
    against: text,
    base: flag,
    checkout: text,
    stat: flag,
    binary: flag,
    write: callback,
  }),
  /** One file of a snapshot: as it was on disk, in the index or in a commit. */
  cat: operation(cat, { ...SNAPSHOT, file: required(text), staged: flag, commit: text, write: callback }),
  /** Copies files out of a snapshot. If something else is in the place of one, it writes none. */
  extract: operation(extract, { ...SNAPSHOT, patterns: required(patterns), to: required(text) }),
  /** Brings a snapshot's commits into a repository as a branch. It never moves a branch. */
  fetch: operation(fetch, { ...SNAPSHOT, repo: text, branch: text }, { changes: true }),

  /** The store's workspaces and their snapshots. */
  list: operation(list, { workspace: text, repository: text, onlyCopies: flag, judgeLast: count, timeline: flag }),
  /** Who did what and when, refusals included. */
  log: operation(log, { workspace: text, by: origin, limit }),
  /** Protects a workspace from agents, and its snapshots from pruning. */
  pin: operation(pin, { workspace: required(text) }, { changes: true }),
  /** Lifts a pin. */
  unpin: operation(unpin, { workspace: required(text) }, { changes: true }),
  /** Deletes the snapshots that the rules pick, but none that is pinned or may be the only copy. It does not ask. */
  prune: operation(
    prune,
    { ...DELETION, olderThanMs: count, keepLast: count, maxBytes: count, noWork: flag, thin: flag },
    { changes: true },
  ),
  /** Drops the disposable files of archived snapshots, and keeps all work. It does not ask. */
  slim: operation(
    slim,
    { ...DELETION, olderThanMs: count, exclude: texts, only: kind(shape({ snapshots }), plan.wanted) },
    { changes: true },
  ),
  /** Deletes a workspace's snapshots, or one of them, even the only copy. It refuses a pinned one, and does not ask. */
  forget: operation(forget, { ...DELETION, ...SCOPE }, { changes: true }),
  /**
   * Checks git, the key, the store and what interrupted operations left. What it finds is in the result, and is not
   * thrown. Only with `fix` does it change anything.
   */
  doctor: operation(doctor, { fix: flag }, { changes: "fix" }),
  /** Archives and restores a throwaway worktree on one disk, with a throwaway store and key, and tries the guards. */
  selfTest: operation(selfTest, { folder: text }, { changes: true, logged: false }),

  /** Copies snapshots and their layers to a remote. If one fails, the others go through and the call rejects. */
  push: operation(push, { workspace: text, remote, verify: flag, offload: flag }, { changes: true }),
  /** Copies snapshots from a remote into the store, each after it has been verified. */
  pull: operation(pull, { workspace: text, remote }, { changes: true }),
  /** A remote's workspaces and their snapshots. */
  listRemote: operation(listRemote, { workspace: text, remote }, { action: "list" }),
  /** Reads every snapshot and layer, or those of one workspace, and asks each repository for the base. */
  verify: operation(verify, SCOPE),
  /** Writes one snapshot file that needs no layer, and reads it back. It overwrites nothing. */
  export: operation(exportSnapshot, { ...SNAPSHOT, to: required(text), recipients: texts }, { changes: true }),
  /** Saves what is intact of a damaged snapshot as plain files, and lists the rest. It does not count as a restore. */
  salvage: operation(salvage, RESTORE, { changes: true }),

  /** The public key, the recipients, and whether the key has a passphrase and a backup. */
  showKey: operation(showKey, {}, { changes: true, action: "key-show" }),
  /** Writes a backup of the secret keys. */
  exportKey: operation(exportKey, { to: required(either(text, callback)) }, { changes: true, action: "key-export" }),
  /** Adds the keys of a backup to those present. */
  importKey: operation(importKey, { from: required(either(text, bytes)) }, { changes: true, action: "key-import" }),
  /** Sets, changes or takes off the key file's passphrase. */
  protectKey: operation(
    protectKey,
    { newPassphrase: required(either(either(text, callback), kind(oneOf(null), "null to take it off"))) },
    { changes: true, action: "key-protect" },
  ),
  /** Lets a recovery or team key open every snapshot, old and new. */
  addRecipient: operation(addRecipient, { recipient: required(text) }, { changes: true, action: "key-add" }),
  /** Takes a recipient off the list, and encrypts every snapshot afresh without it. */
  removeRecipient: operation(removeRecipient, { recipient: required(text) }, { changes: true, action: "key-remove" }),
  /** Makes a new key, and encrypts every snapshot afresh to it. The retired key stays in the key file. */
  rotateKey: operation(rotateKey, {}, { changes: true, action: "key-rotate" }),
};
