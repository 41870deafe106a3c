import { UNSEEN, unless } from "../../report/expected.js";
import * as fs from "../fs.js";
import { decodeName } from "../names.js";
import { runProgram } from "../programs.js";
import { eachPaced, filterPaced } from "../threads/pace.js";
import { platform } from "./current.js";
import { askLsof, type Hold } from "./lsof.js";

export type { Hold };

let namesFromLsof: Map<number, string> | undefined;

/** Undefined where the system gives no way to look. */
export async function listHolds(signal?: AbortSignal): Promise<Hold[] | undefined> {
  if (!canReadProc()) return holdsFromLsof(signal);
  const holds: Hold[] = [];
  await eachPaced(inspections(holds), (inspect) => inspect(), signal);
  return holds;
}

/** The name of a process that `listHolds` has found. */
export function processName(pid: number): string | undefined {
  return namesFromLsof?.get(pid) ?? unless(UNSEEN, () => decodeName(fs.readFile(`/proc/${pid}/comm`)).trimEnd());
}

/** The process that started this one, the one that started that, and so on. */
export async function ancestorPids(): Promise<number[]> {
  const pids: number[] = [];
  for (let pid = process.ppid; pid > 0 && !pids.includes(pid); pid = await parentPid(pid)) pids.push(pid);
  return pids;
}

/** 0 or NaN if it cannot be told. */
async function parentPid(pid: number): Promise<number> {
  if (canReadProc())
    return Number(unless(UNSEEN, () => /^PPid:\s*(\d+)/m.exec(`${fs.readFile(`/proc/${pid}/status`)}`)?.[1]));
  const answer = await runProgram("ps", ["-o", "ppid=", "-p", `${pid}`]).catch(() => undefined);
  return Number(answer?.stdout.toString());
}

function canReadProc(): boolean {
  return platform.hasProc && fs.exists("/proc/self/fd");
}

/** One small step for each process and each of its descriptors. */
function* inspections(holds: Hold[]): Generator<() => void> {
  const names = fs.readdir("/proc");
  const ofKernel = startedByKernel();
  for (const name of names) {
    if (!/^\d+$/.test(name)) continue;
    const pid = Number(name);
    const descriptors = unless(UNSEEN, () => fs.readdir(`/proc/${pid}/fd`));
    // A process of another user shows nothing, and a kernel thread holds nothing.
    if (!descriptors || (descriptors.length === 0 && ofKernel.has(name))) continue;
    const cwd = unless(UNSEEN, () => holdOf("cwd", pid, `/proc/${pid}/cwd`));
    if (cwd) holds.push(cwd);
    else if (descriptors.length === 0) continue;
    yield () =>
      holds.push(...parseMaps(pid, unless(UNSEEN, () => fs.readFile(`/proc/${pid}/maps`)) ?? Buffer.alloc(0)));
    for (const descriptor of descriptors) {
      yield () => {
        const link = `/proc/${pid}/fd/${descriptor}`;
        // The link's own mode says how the file was opened.
        const hold = unless(UNSEEN, () => (fs.lstat(link).mode & 0o200n ? holdOf("write", pid, link) : undefined));
        if (hold) holds.push(hold);
      };
    }
  }
}

/** The ids of the kernel's threads, and of the few programs that it starts itself. Empty inside a container. */
function startedByKernel(): Set<string> {
  const read = (name: string): string => unless(UNSEEN, () => fs.readFile(`/proc/2/${name}`).toString()) ?? "";
  return new Set(read("comm") === "kthreadd\n" ? read("task/2/children").split(" ") : []);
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

async function holdsFromLsof(signal?: AbortSignal): Promise<Hold[] | undefined> {
  const report = await askLsof(signal);
  namesFromLsof = report?.names;
  // Nobody can map a file for writing that has no write permission, such as one of git's packs.
  const isWritable = ({ path }: Hold): boolean =>
    ((unless(UNSEEN, () => fs.stat(path).mode) ?? 0o200n) & 0o222n) !== 0n;
  return report && filterPaced(report.holds, (hold) => !hold.mayOnlyRead || isWritable(hold));
}
