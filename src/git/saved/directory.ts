// The one reader of a git directory's refs and reflogs where git cannot be asked, in either format.
import type { View } from "../../call/view.js";
import { LARGEST_WHOLE, readWhole } from "../../snapshot/content.js";
import type { Entry } from "../../snapshot/entry.js";
import { decodeName } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { Malformed } from "../files/bytes.js";
import { type RefMove, tableLogs, tableRefs } from "../files/reftable.js";

export interface GitFiles {
  /** Its regular files that are not empty, by their names in it. */
  files: Map<string, Entry>;
  /** Undefined for a file that is too large. */
  read(entry: Entry): Promise<Buffer | undefined>;
  oidLength: number;
}

export interface GitRefs {
  /** An object id, or `ref: NAME`. HEAD and its kin are among them. */
  refs: Map<string, string>;
  /** Those of `refs` that `packed-refs` gives, even where a file of its own overrides one. */
  packed: Map<string, string>;
  /** By ref, oldest first. */
  logs: Map<string, RefMove[]>;
  /** The files that should hold refs or logs, and could not be read. */
  unread: Entry[];
}

const LOOSE_REF = /^(([A-Z_]+_)?HEAD|refs\/.*(?<!\.lock))$/;
const LOG_LINE = /^([0-9a-f]{40,64}) ([0-9a-f]{40,64})(?: [^\t\n]*> (\d+) )?[^\t\n]*\t?(.*)$/gm;

export function readSmallFile(view: View, entry: Entry): Promise<Buffer | undefined> {
  return entry.size > LARGEST_WHOLE ? Promise.resolve(undefined) : readWhole(view.content(entry));
}

/** Of the git directory at an entry. One that the snapshot does not hold has none. */
export async function readSavedRefs(view: View, gitDir: string, oidLength: number): Promise<GitRefs> {
  const files = new Map<string, Entry>();
  await eachPaced(
    gitDir.startsWith("/") ? [] : await view.startingWith(`${gitDir}/`),
    (entry) => entry.offset !== undefined && files.set(entry.path.slice(gitDir.length + 1), entry),
  );
  return readRefs({ files, read: (entry) => readSmallFile(view, entry), oidLength });
}

export async function readSavedText({ files, read }: GitFiles, name: string): Promise<string | undefined> {
  const entry = files.get(name);
  const bytes = entry && (await read(entry));
  return bytes && decodeName(bytes);
}

export async function readRefs(directory: GitFiles): Promise<GitRefs> {
  const found: GitRefs = { refs: new Map(), packed: new Map(), logs: new Map(), unread: [] };
  for (const [name, entry] of directory.files) {
    if (name !== "packed-refs" && !name.startsWith("logs/") && !LOOSE_REF.test(name)) continue;
    const text = await readSavedText(directory, name);
    const value = /^([0-9a-f]{40,64}|ref: \S+)/.exec(text ?? "")?.[0];
    if (text === undefined) found.unread.push(entry);
    else if (name.startsWith("logs/")) found.logs.set(name.slice("logs/".length), await parseReflog(text));
    else if (name === "packed-refs")
      await eachPaced(text.matchAll(/^([0-9a-f]{40,64}) (refs\/\S+)$/gm), ([, oid = "", ref = ""]) =>
        found.packed.set(ref, oid),
      );
    else if (value !== undefined) found.refs.set(name, value);
  }
  found.refs = new Map([...found.packed, ...found.refs]);
  await addTables(found, directory);
  return found;
}

export async function parseReflog(text: string): Promise<RefMove[]> {
  const moves: RefMove[] = [];
  await eachPaced(text.matchAll(LOG_LINE), ([, from = "", to = "", time = 0, message = ""]) =>
    moves.push({ from, to, time: Number(time), message }),
  );
  return moves;
}

/** The object that a ref leads to. */
export function resolveRef(refs: Map<string, string>, name: string, depth = 0): string | undefined {
  const value = refs.get(name);
  if (!value?.startsWith("ref: ")) return value;
  return depth < 5 ? resolveRef(refs, value.slice("ref: ".length), depth + 1) : undefined;
}

/** Later tables override earlier ones, and may delete from them. */
async function addTables({ refs, logs, unread }: GitRefs, directory: GitFiles): Promise<void> {
  const oidSize = directory.oidLength / 2;
  const records = new Map<string, { ref: string; move: RefMove | undefined }>();
  for (const name of ((await readSavedText(directory, "reftable/tables.list")) ?? "").split("\n")) {
    const entry = directory.files.get(`reftable/${name}`);
    if (!entry) continue;
    try {
      const table = (await directory.read(entry)) ?? Buffer.alloc(0);
      await eachPaced(tableRefs(table, oidSize), ([ref, value]) => (value ? refs.set(ref, value) : refs.delete(ref)));
      await eachPaced(tableLogs(table, oidSize), (record) => records.set(record.key, record));
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      unread.push(entry);
    }
  }
  // A ref's newest record has the lowest key.
  for (const key of [...records.keys()].sort().reverse()) {
    const { ref = "", move } = records.get(key) ?? {};
    if (!logs.has(ref)) logs.set(ref, []);
    if (move && /[^0]/.test(move.from + move.to)) logs.get(ref)?.push(move);
  }
}
