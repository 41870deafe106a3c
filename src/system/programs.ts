// The few system programs that stand in for calls that Node lacks: flock, mkfifo, lsof, sync.
import { spawn } from "node:child_process";
import { codeOf, WsArchiveError } from "../report/errors.js";

export interface ProgramOptions {
  /** Open files that the program gets as descriptors 3, 4 and so on. */
  descriptors?: number[];
  signal?: AbortSignal | undefined;
}

export interface ProgramResult {
  status: number | null;
  stdout: Buffer;
  stderr: string;
}

/** Runs a system program with no shell and none of this process's environment. */
export function runProgram(name: string, args: string[], options: ProgramOptions = {}): Promise<ProgramResult> {
  return new Promise((resolve, reject) => {
    const folders = (process.env.PATH ?? "").split(":").filter((folder) => folder.startsWith("/"));
    const child = spawn(name, args, {
      cwd: "/",
      env: { PATH: ["/usr/bin", "/bin", "/usr/sbin", ...folders].join(":"), LC_ALL: "C" },
      stdio: ["ignore", "pipe", "pipe", ...(options.descriptors ?? [])],
      signal: options.signal,
    });
    const stdout: Buffer[] = [];
    let stderr = "";
    child.stdout?.on("data", (chunk: Buffer) => stdout.push(chunk));
    child.stderr?.on("data", (chunk: Buffer) => {
      stderr += chunk;
    });
    child.on("close", (status) => resolve({ status, stdout: Buffer.concat(stdout), stderr: stderr.trim() }));
    child.on("error", (cause) => {
      const missing = `the program ${name} is needed and was not found`;
      const hint = `install ${name} with the system's package manager`;
      reject(codeOf(cause) === "ENOENT" ? new WsArchiveError("PROGRAM_MISSING", missing, hint, { cause }) : cause);
    });
  });
}
