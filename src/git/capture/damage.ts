// A repository with damaged objects. Git's own walk stops at the first, so a checkpoint walks by itself.
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { plural, quote, quoteSome, shellWord } from "../../report/text.js";
import { type GitRecord, type ObjectFormat, oidLength, sharedCheckouts } from "../../snapshot/git-record.js";
import { eachPaced } from "../../system/threads/pace.js";
import { GITLINK } from "../files/index-file.js";
import { asInput, complaintOf, type GitCall, gitRecords, gitStream } from "../run.js";

/** All that `tips` reach beyond the base, told apart by reading each object. */
export async function findIntact(
  call: GitCall,
  format: ObjectFormat,
  tips: string[],
  base: string | undefined,
): Promise<{ intact: string[]; lost: string[] }> {
  // A round of reading goes one commit deeper, so the commits that git can list are all taken in the first.
  const commits = await listUntilDamage(call, [], tips);
  const seen = new Set<string>();
  for (const options of base === undefined ? [] : [[], ["--objects", "--no-object-names", "--no-walk"]]) {
    await eachPaced(await listUntilDamage(call, options, [base as string]), (oid) => seen.add(oid), call.signal);
  }
  let round = [...new Set([...tips, ...commits.filter((oid) => !seen.has(oid))])];
  const inBase = new Set(tips.filter((oid) => seen.has(oid)));
  await eachPaced(round, (oid) => seen.add(oid), call.signal);
  const intact: string[] = [];
  const lost: string[] = [];
  while (round.length > 0) {
    const next: string[] = [];
    let done = 0;
    for await (const object of readObjects(call, round)) {
      const oid = round[done++] as string;
      (object ? intact : lost).push(oid);
      for (const named of object && !inBase.has(oid) ? namedBy(object, format) : []) {
        if (!seen.has(named)) next.push(named);
        seen.add(named);
      }
    }
    round = round.slice(done).concat(next);
  }
  return { intact, lost };
}

async function listUntilDamage(call: GitCall, options: string[], tips: string[]): Promise<string[]> {
  const oids: string[] = [];
  try {
    const args = ["rev-list", ...options, "--ignore-missing", "--stdin"];
    for await (const lines of gitRecords(args, { ...call, input: asInput(tips) })) oids.push(...lines);
  } catch (error) {
    if (complaintOf(error) === undefined) throw error;
  }
  return oids;
}

interface Read {
  type: string;
  /** Empty for a blob, which names no other object. */
  content: Buffer;
}

/** The objects in order, with undefined for each that is lost. It ends early, after the one at which git gives up. */
async function* readObjects(call: GitCall, oids: string[]): AsyncGenerator<Read | undefined> {
  let rest: Buffer = Buffer.alloc(0);
  let open: { type: string; left: number; parts: Buffer[] } | undefined;
  try {
    for await (const chunk of gitStream(["cat-file", "--batch"], { ...call, input: asInput(oids) })) {
      rest = Buffer.concat([rest, chunk]);
      while (open ? rest.length > 0 : rest.includes(10)) {
        const taken = rest.subarray(0, open ? open.left : rest.indexOf(10) + 1);
        rest = rest.subarray(taken.length);
        if (!open) {
          const [, type = "", size] = taken.toString().split(" ");
          // A newline follows the content.
          if (size !== undefined) open = { type, left: Number(size) + 1, parts: [] };
          else yield undefined;
          continue;
        }
        if (open.type !== "blob") open.parts.push(taken);
        open.left -= taken.length;
        if (open.left > 0) continue;
        yield { type: open.type, content: Buffer.concat(open.parts).subarray(0, -1) };
        open = undefined;
      }
    }
  } catch (error) {
    if (complaintOf(error) === undefined) throw error;
    yield undefined;
  }
}

function* namedBy({ type, content }: Read, format: ObjectFormat): Generator<string> {
  if (type !== "tree") {
    const [header = ""] = content.toString("latin1").split("\n\n", 1);
    for (const [oid] of header.matchAll(/(?<=^(?:tree|parent|object) )[0-9a-f]{40,64}$/gm)) yield oid;
    return;
  }
  for (let at = 0; content.includes(0, at); ) {
    const start = content.indexOf(0, at) + 1;
    const isSubmodule = content.toString("latin1", at, at + GITLINK.length) === GITLINK;
    at = start + oidLength(format) / 2;
    if (!isSubmodule) yield content.toString("hex", start, at);
  }
}

export function damageNotice(checkout: string, lost: string[]): Notice {
  const short = lost.map((oid) => oid.slice(0, 12));
  const which = `${plural(lost.length, "git object")} (${quoteSome(short)}) and what only they lead to`;
  const message = `The repository of ${quote(checkout)} is damaged. The snapshot has every file and all history that could be read${lost.length > 0 ? `, but not ${which}` : ""}. Run git fsck there.`;
  return { code: "repository-damaged", message, paths: [checkout] };
}

export function repositoryDamaged(commonDir: string, problem: string): WsArchiveError {
  return new WsArchiveError(
    "GIT_STATE_UNSAVED",
    `the repository ${quote(commonDir)} is damaged, so the git state cannot all be saved: ${problem}`,
    `save all that can be read with --keep; git --git-dir ${shellWord(commonDir)} fsck lists the damage`,
    { paths: [commonDir] },
  );
}

/** The refusal for each repository of which a snapshot lacks objects. */
export function lackingObjects(record: GitRecord): WsArchiveError[] {
  return sharedCheckouts(record).flatMap(({ shared }) =>
    shared.damaged ? repositoryDamaged(shared.repository, "the snapshot lacks objects that git could not read") : [],
  );
}
