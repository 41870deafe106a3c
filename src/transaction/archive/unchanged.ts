// Whether a checkout equals its last snapshot, in files and git state, and that snapshot still reads back.
import { beginPhase, type Context } from "../../call/context.js";
import { sameGitRecord } from "../../git/index.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import { writeStamps } from "../../store/hashes.js";
import { hashEntries } from "../../tree/read-file.js";
import { canRemember, hasOwnContent, stampsOf } from "../knowledge.js";
import { gitPathTest, type Inspection, isMemberOnly } from "./inspect.js";
import { verifyContent } from "./read-back.js";

export interface Comparison {
  /** Takes each entry of the snapshot in turn, after any hash that is remembered for it has been set. */
  see(saved: Entry): void;
  /** Reads the files whose hashes are not remembered, and gives the answer. */
  conclude(context: Context, workspaceId: string): Promise<boolean>;
}

/** Undefined if the manifest alone shows a difference. */
export function compareWith(reader: SnapshotReader, inspection: Inspection): Comparison | undefined {
  if (!hasSameOutline(reader, inspection)) return undefined;
  const isGitPath = gitPathTest(inspection);
  const present = inspection.entries.concat(inspection.deleted).filter(({ dropped }) => !dropped);
  /** For each entry of the snapshot, its counterpart on disk if that has been or will be compared by hash. */
  const counterparts: (Entry | undefined)[] = [];
  const unread: [file: Entry, sha256: string | undefined][] = [];
  const own: Entry[] = [];
  let next = 0;
  let isEqual = true;

  function see(saved: Entry): void {
    if (!isEqual) return;
    if (saved.layer === undefined && saved.offset !== undefined) own.push(saved);
    if (saved.dropped || isMemberOnly(saved.path)) return void counterparts.push(undefined);
    const now = present[next++];
    const isIndex = saved.path in inspection.indexes;
    counterparts.push(isIndex ? undefined : now);
    if (now?.path !== saved.path || saved.restless) isEqual = false;
    else if (isIndex) return;
    else if (!isAlike(saved, now, isGitPath(saved.path))) isEqual = false;
    else if (now.sha256 !== undefined) isEqual = now.sha256 === saved.sha256;
    else if (hasOwnContent(now)) unread.push([now, saved.sha256]);
  }

  async function conclude(context: Context, workspaceId: string): Promise<boolean> {
    if (!isEqual || next !== present.length) return false;
    const { areas, roots, held, createdAt, bytes } = inspection;
    const files = unread.map(([file]) => file);
    const hashes = await hashEntries(context, areas, files, "content");
    if (unread.some(([, sha256], index) => hashes[index] !== sha256)) return false;
    const work = beginPhase(context, "verify", inspection.counts.files, bytes);
    await verifyContent(context, work, reader, { entries: own });
    if (held && files.some(({ path }) => !path.startsWith("git/")) && canRemember(roots, bytes)) {
      const of = { store: context.store, workspaceId, snapshot: reader.file, location: (roots[0] as Area).location };
      await writeStamps(of, await stampsOf(counterparts, Date.parse(createdAt) * 1000, held));
    }
    return true;
  }

  return { see, conclude };
}

function hasSameOutline(
  { manifest }: SnapshotReader,
  { roots, git, counts, indexes, fullHistory }: Inspection,
): boolean {
  const paths = roots.map(({ path }) => path);
  return (
    JSON.stringify([manifest.roots, manifest.indexes]) === JSON.stringify([paths, indexes]) &&
    manifest.counts.files === counts.files &&
    (manifest.fullHistory === true || !fullHistory) &&
    sameGitRecord(manifest.repositories, git.record)
  );
}

const COMPARED = ["type", "mode", "uid", "gid", "size", "target", "link"] as const;

/** A folder's mtime moves with any temporary file, and git writes its own files anew with the same content. */
function isAlike(saved: Entry, now: Entry, isGitPath: boolean): boolean {
  return (
    COMPARED.every((key) => saved[key] === now[key]) &&
    (saved.mtime === now.mtime || saved.type === "folder" || isGitPath) &&
    (saved.xattrs === now.xattrs || JSON.stringify(saved.xattrs) === JSON.stringify(now.xattrs))
  );
}
