// What other processes hold: files open or mapped for writing, and working folders. Only processes that this
// user may inspect are seen.
import { codeOf } from "../../report/errors.js";
import * as fs from "../fs.js";
import { decodeName } from "../names.js";
import { runProgram } from "../programs.js";
import { eachPaced } from "../threads/pace.js";

export interface Hold {
  kind: "write" | "cwd";
  pid: number;
  /** As the holder sees it. */
  path: string;
  /** These find the file when the holder sees it under another path, as in a container. */
  dev?: bigint;
  ino?: number;
}

/** Undefined where the system gives no way to look. */
export async function listHolds(signal?: AbortSignal): Promise<Hold[] | undefined> {
  if (!fs.exists("/proc/self/fd")) return holdsFromLsof(signal);
  const holds: Hold[] = [];
  await eachPaced(inspections(holds), (inspect) => inspect(), signal);
  return holds;
}

export function processName(pid: number): string | undefined {
  return ifVisible(() => decodeName(fs.readFile(`/proc/${pid}/comm`)).trimEnd());
}

/** One small step for each process and each of its descriptors. */
function* inspections(holds: Hold[]): Generator<() => void> {
  for (const name of fs.readdir("/proc")) {
    if (!/^\d+$/.test(name)) continue;
    const pid = Number(name);
    // A kernel thread, and a process of another user, has no working folder to show.
    const cwd = ifVisible(() => holdOf("cwd", pid, `/proc/${pid}/cwd`));
    const descriptors = ifVisible(() => fs.readdir(`/proc/${pid}/fd`)) ?? [];
    if (cwd) holds.push(cwd);
    else if (descriptors.length === 0) continue;
    yield () => holds.push(...parseMaps(pid, ifVisible(() => fs.readFile(`/proc/${pid}/maps`)) ?? Buffer.alloc(0)));
    for (const descriptor of descriptors) {
      yield () => {
        const link = `/proc/${pid}/fd/${descriptor}`;
        // The link's own mode says how the file was opened.
        const hold = ifVisible(() => (fs.lstat(link).mode & 0o200n ? holdOf("write", pid, link) : undefined));
        if (hold) holds.push(hold);
      };
    }
  }
}

function holdOf(kind: Hold["kind"], pid: number, link: string): Hold | undefined {
  const path = fs.readlink(link);
  if (!path.startsWith("/")) return undefined;
  const stats = fs.stat(link);
  const matters = stats.nlink > 0n && (kind === "cwd" || stats.isFile());
  return matters ? { kind, pid, path, dev: stats.dev, ino: Number(stats.ino) } : undefined;
}

/** Shared, writable mappings of files. */
export function parseMaps(pid: number, maps: Buffer): Hold[] {
  if (!maps.includes("w-s ") && !maps.includes("wxs ")) return [];
  const lines = decodeName(maps).matchAll(/^\S+ .w.s \S+ ([0-9a-f]+):([0-9a-f]+) (\d+) +(\/[^\n]*)$/gm);
  return [...lines].flatMap(([, majorDigits, minorDigits, ino, path = ""]) => {
    const [major, minor] = [BigInt(`0x${majorDigits}`), BigInt(`0x${minorDigits}`)];
    const dev = (minor & 0xffn) | ((major & 0xfffn) << 8n) | ((minor >> 8n) << 20n) | ((major >> 12n) << 44n);
    return path.endsWith(" (deleted)") ? [] : { kind: "write", pid, path, dev, ino: Number(ino) };
  });
}

function ifVisible<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    const unseen = ["ENOENT", "ESRCH", "EACCES", "EPERM", "ENAMETOOLONG", "ESTALE", "ENOTCONN"];
    if (unseen.includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

async function holdsFromLsof(signal?: AbortSignal): Promise<Hold[] | undefined> {
  try {
    const { stdout } = await runProgram("lsof", ["-nP", "-w", "-F", "pfatn0"], { signal });
    return stdout.length === 0 ? undefined : parseLsof(stdout);
  } catch (error) {
    if (codeOf(error) === "PROGRAM_MISSING") return undefined;
    throw error;
  }
}

/** A line for each process and each file, of fields that start with a letter and end with NUL. */
export function parseLsof(output: Buffer): Hold[] {
  const holds: Hold[] = [];
  let pid = 0;
  for (const line of output.toString("latin1").split("\0\n")) {
    const fields = new Map(line.split("\0").map((field) => [field[0], field.slice(1)]));
    if (fields.has("p")) pid = Number(fields.get("p"));
    const name = fields
      .get("n")
      ?.replace(/\\x([0-9a-f]{2})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
    if (!name?.startsWith("/")) continue;
    const path = decodeName(Buffer.from(name, "latin1"));
    if (fields.get("f") === "cwd") holds.push({ kind: "cwd", pid, path });
    else if (fields.get("t") === "REG" && /[wu]/.test(fields.get("a") ?? "")) holds.push({ kind: "write", pid, path });
  }
  return holds;
}
