import { ignoring } from "../../report/expected.js";
import * as fs from "../fs.js";
import { decodeName } from "../names.js";
import { runProgram } from "../programs.js";

export interface Hold {
  kind: "write" | "cwd";
  pid: number;
  /** As the holder sees it. */
  path: string;
  /** These find the file when the holder sees it under another path, as in a container. */
  dev?: bigint;
  ino?: number;
  /** The file is mapped into memory, and the system does not say whether for writing. */
  mayOnlyRead?: true;
}

export interface LsofReport {
  holds: Hold[];
  /** Of programs, by process id. */
  names: Map<number, string>;
}

const ESCAPES: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", "\\": "\\" };
/** Code is mapped privately, so nothing is written to it. */
const LIBRARY = /\.(dylib|bundle|node|so(\.\d+)*)$/;

/** Undefined if lsof is missing or says nothing. */
export async function askLsof(signal?: AbortSignal): Promise<LsofReport | undefined> {
  const asking = runProgram("lsof", ["-nP", "-w", "-F", "pcfatDikn0"], { signal });
  const answer = await asking.catch(ignoring(["PROGRAM_MISSING"]));
  return answer?.stdout.length ? parseLsof(answer.stdout) : undefined;
}

/** A line for each process and each file, of fields that start with a letter and end with NUL. */
export function parseLsof(output: Buffer): LsofReport {
  const report: LsofReport = { holds: [], names: new Map() };
  let [pid, hasProgram] = [0, false];
  for (const line of output.toString("latin1").split("\0\n")) {
    const fields = new Map(line.split("\0").map((field) => [field[0], field.slice(1)]));
    if (fields.has("p")) [pid, hasProgram] = [Number(fields.get("p")), false];
    if (fields.has("c")) report.names.set(pid, unescaped(fields.get("c")));
    const [path, use] = [unescaped(fields.get("n")), fields.get("f")];
    // A process's first `txt` is its program. macOS lists every other mapped file as `txt` too, and Linux as `mem`.
    const isMapped = (use === "mem" || (use === "txt" && hasProgram)) && !LIBRARY.test(path);
    hasProgram ||= use === "txt";
    if (!path.startsWith("/") || fields.get("k") === "0") continue;
    const hold = { pid, path: withControls(path), ...inodeOf(fields.get("D") ?? "", fields.get("i") ?? "") };
    if (use === "cwd") report.holds.push({ kind: "cwd", ...hold });
    else if (fields.get("t") !== "REG") continue;
    else if (/[wu]/.test(fields.get("a") ?? "")) report.holds.push({ kind: "write", ...hold });
    else if (isMapped) report.holds.push({ kind: "write", ...hold, mayOnlyRead: true });
  }
  return report;
}

/** lsof writes a control character as `^A`, which a name may also hold as it is. The disk says which is meant. */
function withControls(path: string): string {
  const other = path.replace(/\^([A-_?])/g, (_, letter: string) => String.fromCharCode(letter.charCodeAt(0) ^ 0x40));
  try {
    return other !== path && !fs.exists(path) && fs.exists(other) ? other : path;
  } catch {
    return path;
  }
}

/** These find a file whose name lsof has spelt in another way. */
function inodeOf(device: string, inode: string): Pick<Hold, "dev" | "ino"> {
  return /^0x[0-9a-f]+$/.test(device) && /^\d+$/.test(inode) ? { dev: BigInt(device), ino: Number(inode) } : {};
}

function unescaped(field = ""): string {
  const bytes = field.replace(
    /\\(x[0-9a-f]{2}|[bfnrt\\])/g,
    (_, code: string) => ESCAPES[code] ?? String.fromCharCode(Number.parseInt(code.slice(1), 16)),
  );
  return decodeName(Buffer.from(bytes, "latin1"));
}
