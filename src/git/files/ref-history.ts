// The history of a ref, whichever way the repository keeps its refs.
import type { RefFormat } from "../../snapshot/git-record.js";
import { type GitCall, gitLines, ifDeclined } from "../run.js";
import { type Repository, readText } from "./disk.js";

export const STASH = "refs/stash";

export interface RefHistoryEntry {
  oid: string;
  /** `NAME <ADDRESS>`. */
  who: string;
  /** `SECONDS ZONE`. */
  when: string;
  message: string;
  /** The first parent and the subject of the commit. */
  parent: string;
  subject: string;
}

/** The entries of a ref that exists, newest first. No plumbing prints them; these flags keep `log` from running gpg. */
export async function listReflog(call: GitCall, ref: string): Promise<RefHistoryEntry[]> {
  const format = "--format=%H%n%gn <%ge>%n%gd%n%gs%n%P%n%s";
  const args = ["log", "-g", "-z", "--no-show-signature", "--no-notes", "--encoding=UTF-8", "--date=raw", format];
  const records = await gitLines([...args, "--stdin"], { ...call, input: `${ref}\n` }, "\0");
  return records.map((record) => {
    const [oid = "", who = "", selector = "", message = "", parents = "", subject = ""] = record.split("\n");
    const when = /\{(\d+ [+-]\d+)\}$/.exec(selector)?.[1] ?? "0 +0000";
    return { oid, who, when, message, parent: parents.split(" ")[0] ?? "", subject };
  });
}

/** The reflog of a ref that all worktrees share, as git writes it to a file: a line an entry, oldest first. */
export async function reflogText(
  { commonDir, refFormat }: Pick<Repository, "commonDir" | "refFormat">,
  ref: string,
  signal?: AbortSignal,
): Promise<string> {
  if (refFormat === "files") return readText(`${commonDir}/logs/${ref}`) ?? "";
  const entries = (await listReflog({ gitDir: commonDir, signal }, ref)).reverse();
  const lines = entries.map(({ oid, who, when, message }, at) => {
    return `${entries[at - 1]?.oid ?? "0".repeat(oid.length)} ${oid} ${who} ${when}\t${message}\n`;
  });
  return lines.join("");
}

export interface ReflogEntry {
  /** Where the ref pointed afterwards. */
  oid: string;
  /** Milliseconds since 1970. */
  time: number;
  message: string;
}

/** Oldest first. `gitDir` is the directory that holds the ref: the private one for HEAD, else the common one. */
export async function readReflog(
  gitDir: string,
  refFormat: RefFormat,
  ref: string,
  signal?: AbortSignal,
): Promise<ReflogEntry[]> {
  const text = await reflogText({ commonDir: gitDir, refFormat }, ref, signal).catch(ifDeclined(() => ""));
  return text.split("\n").flatMap((line) => {
    const [, oid, seconds, message = ""] = /^[0-9a-f]+ ([0-9a-f]+) [^\t]*> (\d+) [+-]\d+\t?(.*)$/s.exec(line) ?? [];
    return oid === undefined ? [] : { oid, time: Number(seconds) * 1000, message };
  });
}

/** The objects that a line of that text names. */
export function endsOf(line: string): string[] {
  return (/^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) /.exec(line)?.slice(1) ?? []).filter((oid) => /[^0]/.test(oid));
}
