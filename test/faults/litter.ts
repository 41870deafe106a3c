// What no finished operation may leave: beside the checkout, in the repository and in the store.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { snapshotsHeldBy } from "../support/refs.js";

const SNAPSHOT = /^workspaces\/[^/]+\/(\d+-[0-9a-f]+)\.tar\.zst\.age$/;
const IN_STORE = [
  /^(workspaces|records|shared|cache|journals|locks|log\.jsonl)$/,
  /^workspaces\/[^/]+(\/pinned)?$/,
  /^records\/[^/]+\.json$/,
  /^shared\/[0-9a-f]+\.tar\.zst\.age$/,
  /^cache\/([0-9a-f]+\.json|sizes|verified|work)$/,
  SNAPSHOT,
];
const IN_REPOSITORY = /(^|\/)(locked|tmp_[^/]*|[^/]*\.(lock|keep|tmp)|[^/]*ws-(archive|restore)[^/]+)$/;

/** Empty if all is tidy. Refs are read from their files: the tests pack none of ours. */
export function findLitter({ ws, repo, store }) {
  const gitDir = join(repo, ".git");
  const [inStore, inRepository] = [store, gitDir].map((folder) => namesIn(folder, true));
  const isEmptyWorkspace = (name) =>
    /^workspaces\/[^/]+$/.test(name) && !inStore.some((other) => other.startsWith(`${name}/`) && SNAPSHOT.test(other));
  const isKnown = (name) => IN_STORE.some((known) => known.test(name));
  const isStrayRef = (name) =>
    name.startsWith("refs/ws-archive/") && snapshotsHeldBy(store, basename(name)).length === 0;
  function isDeadWorktree(name) {
    if (!/^worktrees\/[^/]+$/.test(name)) return false;
    const pointer = join(gitDir, name, "gitdir");
    return !existsSync(pointer) || !existsSync(readFileSync(pointer, "utf8").trim());
  }
  return [
    ...namesIn(dirname(ws)).filter((name) => name.startsWith(".")),
    ...inStore.filter((name) => !isKnown(name) || isEmptyWorkspace(name)),
    ...inRepository.filter((name) => IN_REPOSITORY.test(name) || isStrayRef(name) || isDeadWorktree(name)),
  ];
}

function namesIn(folder, recursive = false) {
  return existsSync(folder) ? readdirSync(folder, { recursive }) : [];
}
