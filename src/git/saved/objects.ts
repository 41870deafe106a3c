// A checkout's git objects and refs, from wherever they are: the snapshot first, then the repository if it is there.
import { dirname } from "node:path";
import type { View } from "../../call/view.js";
import { damaged, WsArchiveError } from "../../report/errors.js";
import { shellWord } from "../../report/text.js";
import { readWhole } from "../../snapshot/content.js";
import { type CheckoutRecord, isBranchName, oidLength } from "../../snapshot/git-record.js";
import { type GitRefs, readSavedRefs } from "./directory.js";
import { openSavedObjects } from "./object-folder.js";
import { openRepository } from "./repository.js";
import { openSnapshotPack, packBytes } from "./snapshot-pack.js";
import { type GitObject, type ObjectSource, Unavailable } from "./source.js";

type Opener = () => Promise<ObjectSource>;

/** Indexing a larger pack takes longer than asking git, so the repository is tried first. */
const QUICK_PACK = 2 << 20;

export class GitObjects {
  readonly checkout: CheckoutRecord;
  readonly #view: View;
  readonly #obstacles = new Set<string>();
  readonly #refs = new Map<string, Promise<GitRefs>>();
  #sources: Opener[] | undefined;

  constructor(view: View, checkout: CheckoutRecord) {
    this.#view = view;
    this.checkout = checkout;
  }

  async read(oid: string): Promise<GitObject | undefined> {
    for await (const object of this.#ask((source) => source.read(oid))) return object;
    return undefined;
  }

  /** A commit, a tag or a tree, in memory. */
  async readSmall(oid: string): Promise<{ type: string; bytes: Buffer } | undefined> {
    const object = await this.read(oid);
    return object && { type: object.type, bytes: await readWhole(object).catch(rethrow) };
  }

  /** The ids that start so, in the first source that has any. */
  async expand(start: string): Promise<string[]> {
    for await (const oids of this.#ask((source) => source.expand(start)))
      if (oids.length > 0) return [...new Set(oids)];
    return [];
  }

  /** The id that a name such as `ORIG_HEAD` or `refs/tags/v1` holds. What the snapshot recorded comes first. */
  async ref(name: string, depth = 0): Promise<string | undefined> {
    const { head, branch, detached, shared, objectFormat } = this.checkout;
    if (name === "HEAD" || (!detached && name === `refs/heads/${branch}`)) return head;
    if (!isBranchName(name) || depth > 4) return undefined;
    let value = shared?.branches.find((held) => `refs/heads/${held.name}` === name)?.tip;
    value ??= (await this.savedRefs(this.checkout.gitDir)).refs.get(name);
    if (name.startsWith("refs/")) value ??= (await this.savedRefs()).refs.get(name);
    // Outside refs/, a name in the repository belongs to another checkout.
    if (value === undefined && name.startsWith("refs/")) {
      for await (value of this.#ask(async (source) => source.ref?.(name))) break;
    }
    if (value?.startsWith("ref: ")) return this.ref(value.slice(5).trim(), depth + 1);
    return new RegExp(`^[0-9a-f]{${oidLength(objectFormat)}}`).exec(value ?? "")?.[0];
  }

  /** What the snapshot holds of a git directory; by default of the one that all the repository's worktrees share. */
  savedRefs(gitDir = commonDirOf(this.checkout)): Promise<GitRefs> {
    const refs = this.#refs.get(gitDir) ?? readSavedRefs(this.#view, gitDir, oidLength(this.checkout.objectFormat));
    this.#refs.set(gitDir, refs);
    return refs;
  }

  /** Why some source could not be used; undefined if all could. */
  get obstacle(): string | undefined {
    return [...this.#obstacles].join(", and ") || undefined;
  }

  /** The error for something that no source gave. */
  missing(what: string, paths: string[] = []): WsArchiveError {
    const { workspaceId, snapshotId } = this.#view.selection;
    const words = [workspaceId, "--snapshot", snapshotId].map(shellWord).join(" ");
    return new WsArchiveError(
      "OBJECT_MISSING",
      `${what} cannot be read: ${this.obstacle ?? "neither the snapshot nor its repository has it"}`,
      `use git in a restore: ws-unarchive ${words} --to DIR${this.checkout.shared ? " --repo CLONE" : ""}`,
      { paths },
    );
  }

  async *#ask<T>(question: (source: ObjectSource) => Promise<T | undefined>): AsyncGenerator<T> {
    this.#sources ??= (await listSources(this.#view, this.checkout)).map(once);
    for (const open of this.#sources) {
      const answer = await open()
        .then(question)
        .catch((error) => (error instanceof Unavailable ? void this.#obstacles.add(error.message) : rethrow(error)));
      if (answer !== undefined) yield answer;
    }
  }
}

async function listSources(view: View, checkout: CheckoutRecord): Promise<Opener[]> {
  const { shared, objectFormat } = checkout;
  const onDisk =
    (gitDir: string): Opener =>
    async () =>
      openRepository(view, gitDir);
  if (shared) {
    const parts = await view.startingWith(`${shared.members}/pack.`);
    const pack: Opener = () => openSnapshotPack(view, parts, objectFormat);
    return packBytes(parts) <= QUICK_PACK ? [pack, onDisk(shared.repository)] : [onDisk(shared.repository), pack];
  }
  const links = view.manifest.repositories.flatMap((record) => record.links);
  const folders = new Set([`${commonDirOf(checkout)}/objects`]);
  for (const folder of folders) {
    for (const { file, target } of links) if (file === `${folder}/info/alternates`) folders.add(target);
  }
  return [...folders].map((folder) =>
    folder.startsWith("/") ? onDisk(dirname(folder)) : () => openSavedObjects(view, folder, objectFormat),
  );
}

function commonDirOf({ gitDir, links, shared }: CheckoutRecord): string {
  return shared?.repository ?? links.find(({ file }) => file === `${gitDir}/commondir`)?.target ?? gitDir;
}

function once(open: Opener): Opener {
  let opened: Promise<ObjectSource> | undefined;
  return () => {
    opened ??= open();
    return opened;
  };
}

/** What zlib, a bounds check or isomorphic-git throws means that the bytes are not what git writes. */
function rethrow(error: unknown): never {
  const { code = "", caller, message } = error as { code?: string; caller?: string; message: string };
  const isMalformed = caller !== undefined || /^(Z_|ERR_OUT_OF_RANGE|ERR_BUFFER_)/.test(code);
  throw isMalformed && !(error instanceof WsArchiveError)
    ? damaged(`its git objects are not valid (${message})`, error)
    : error;
}
