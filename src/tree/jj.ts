// The workspaces of the version control system jj. Its files are read here, and jj is never run.
import { dirname, resolve } from "node:path";
import { type Area, type Entry, homeOf, locate } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { decodeName, parentOf } from "../system/names.js";
import { isSamePlace, liesWithin } from "../system/same-place.js";
import { filterPaced } from "../system/threads/pace.js";

export interface JjDependent {
  /** The checkout that holds the repository. */
  holder: string;
  name: string;
  /** Older versions of jj do not record where a workspace is. */
  path: string | undefined;
}

const LARGEST_FILE = 64 << 20;

/** The field numbers that are used here, of the protocol buffers in which jj keeps its state. */
const FIELD = { workspaces: 1, name: 1, path: 2, view: 1, workingCopies: 8, ownName: 3 };

export function isJjWorkspace(path: string): boolean {
  return fs.exists(`${path}/.jj/working_copy`) && fs.exists(`${path}/.jj/repo`);
}

/** The jj workspace that a folder lies strictly inside. */
export function enclosingJjWorkspace(path: string): string | undefined {
  const parent = dirname(path);
  if (parent === path) return undefined;
  return isJjWorkspace(parent) ? parent : enclosingJjWorkspace(parent);
}

/** Where a jj workspace's commits are, if it only links to its repository. */
export function jjRepositoryOf({ path, location }: Area): string | undefined {
  const link = textOf(read(`${location}/.jj/repo`));
  return link === "" ? undefined : resolve(path, ".jj", link);
}

/** The jj workspaces outside the roots whose repository is inside them. */
export async function jjDependents(roots: Area[], entries: Entry[]): Promise<JjDependent[]> {
  const links = await filterPaced(entries, ({ path }) => path.endsWith("/.jj/repo") && !path.startsWith("git/"));
  const inside = links.map(({ path, type }) => {
    const [folder, home] = [locate(roots, parentOf(path)), homeOf(roots, path)];
    const name = fieldsOf(read(`${folder}/working_copy/checkout`), FIELD.ownName)[0]?.toString() ?? "default";
    const repository = type === "file" ? resolve(dirname(home), textOf(read(`${folder}/repo`))) : home;
    return { name, repository, location: `${folder}/repo`, isHolder: type === "folder" };
  });
  return inside
    .filter(({ isHolder }) => isHolder)
    .flatMap(({ repository, location }) => {
      const places = recordedPlaces(location, repository);
      const own = inside.filter((other) => isSamePlace(other.repository, repository)).map(({ name }) => name);
      const mayBeThere = (path: string): boolean =>
        !roots.some((root) => liesWithin(path, root.path)) && fs.exists(`${path}/.jj`);
      return workspaceNames(location)
        .filter((name) => !own.includes(name))
        .map((name) => ({ holder: dirname(dirname(repository)), name, path: places.get(name) }))
        .filter(({ path }) => path === undefined || mayBeThere(path));
    });
}

/** Every workspace that has not been forgotten has a working copy in the view of the newest operations. */
function workspaceNames(repository: string): string[] {
  const heads = fs.ifPresent(() => fs.readdir(`${repository}/op_heads/heads`)) ?? [];
  const names = heads
    .flatMap((head) => fieldsOf(read(`${repository}/op_store/operations/${head}`), FIELD.view))
    .filter((view) => view.length <= 64)
    .flatMap((view) => fieldsOf(read(`${repository}/op_store/views/${view.toString("hex")}`), FIELD.workingCopies))
    .flatMap((workingCopy) => fieldsOf(workingCopy, FIELD.name));
  return [...new Set(names.map(String))];
}

function recordedPlaces(location: string, repository: string): Map<string, string> {
  return new Map(
    fieldsOf(read(`${location}/workspace_store/index`), FIELD.workspaces).map((workspace) => [
      String(fieldsOf(workspace, FIELD.name)[0]),
      resolve(repository, textOf(fieldsOf(workspace, FIELD.path)[0])),
    ]),
  );
}

function textOf(bytes: Buffer = Buffer.alloc(0)): string {
  return decodeName(bytes.subarray(0, 1000)).replace(/[\0\n].*/s, "");
}

/** Anything but a regular file counts as empty: a named pipe would never answer. */
function read(path: string): Buffer {
  const stats = fs.ifPresent(() => fs.lstat(path));
  return stats?.isFile() && stats.size <= LARGEST_FILE ? fs.readFile(path) : Buffer.alloc(0);
}

/** The values of one field that holds bytes, text or a message. Reading stops at anything malformed. */
function fieldsOf(message: Buffer, wanted: number): Buffer[] {
  const values: Buffer[] = [];
  let at = 0;
  function varint(): number {
    let value = 0;
    for (let scale = 1; at < message.length && scale < 2 ** 70; scale *= 128) {
      const byte = message[at++] as number;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) break;
    }
    return value;
  }
  while (at < message.length) {
    const key = varint();
    const [field, wireType] = [Math.floor(key / 8), key % 8];
    if (wireType !== 0 && wireType !== 2) break;
    const length = varint();
    if (wireType === 0) continue;
    if (field === wanted) values.push(message.subarray(at, at + length));
    at += length;
  }
  return values;
}
