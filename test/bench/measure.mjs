// Running and timing whole processes.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const PROJECT = resolve(import.meta.dirname, "../..");
export const BENCH = resolve(process.env.BENCH_DIR ?? join(tmpdir(), "ws-archive-bench"));
export const RUNS = Number(process.env.BENCH_RUNS ?? 3);
mkdirSync(BENCH, { recursive: true });

const environment = {
  ...process.env,
  GIT_AUTHOR_NAME: "Bench",
  GIT_AUTHOR_EMAIL: "bench@example.com",
  GIT_COMMITTER_NAME: "Bench",
  GIT_COMMITTER_EMAIL: "bench@example.com",
  XDG_CONFIG_HOME: join(BENCH, "config"),
  WS_ARCHIVE_STORE: join(BENCH, "out/store"),
  WS_ARCHIVE_IDENTITY: join(BENCH, "key.txt"),
  RESTIC_REPOSITORY: join(BENCH, "out/restic"),
  RESTIC_CACHE_DIR: join(BENCH, "out/restic-cache"),
  RESTIC_PASSWORD: "bench",
};

function run(prefix, script, args, env) {
  const [program, ...rest] = [...prefix, "bash", "-euo", "pipefail", "-c", script, "bench", ...args];
  const done = spawnSync(program, rest, { cwd: BENCH, env, encoding: "utf8", maxBuffer: 1 << 30 });
  if (done.status !== 0) throw new Error(`${script}\n${done.error ?? done.stdout + done.stderr}`);
  return done.stdout.trim();
}

export function sh(script, ...args) {
  return run([], script, args, environment);
}

/** Wall and processor seconds, and the peak memory of the largest process. Extra certificates would slow every start of Node. */
export function timed(script, ...args) {
  const report = join(BENCH, "time.txt");
  const start = performance.now();
  const output = run(["/usr/bin/time", "-o", report, "-f", "%M %U %S"], script, args, {
    ...environment,
    NODE_EXTRA_CA_CERTS: undefined,
  });
  const seconds = (performance.now() - start) / 1000;
  const [kibibytes, user, system] = readFileSync(report, "utf8").split(" ").map(Number);
  return { seconds, processor: user + system, megabytes: (kibibytes * 1024) / 1e6, output };
}

export function bytesIn(folder) {
  return Number(sh(`find "$1" -type f -printf '%s\\n' | awk '{ sum += $1 } END { printf "%.0f", sum }'`, folder));
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export function printTable(title, heading, rows) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  console.log([`\n${title}\n`, line(heading), line(heading.map(() => "---")), ...rows.map(line)].join("\n"));
}
