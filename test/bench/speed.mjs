// The table of speed targets. Each part is a round in which ws-archive, the other tool and the floor take turns.
import { median, printTable, RUNS, sh, timed } from "./measure.mjs";
import { ARCHIVE, FLOOR, resetStores, TOOLS, UNARCHIVE } from "./tools.mjs";
import { fleet, large, middling, middlingInstalled, oneFile, small, tinyFiles } from "./workspaces.mjs";

const { pipe, restic } = TOOLS;
const EDIT = 'echo "one more line" >>"$1/PLAN.md"';
/** The folder of another Node, with which the rows of the large workspace are measured too. */
const OTHER_NODE = process.env.BENCH_OTHER_NODE;

/** For each part: its workspaces, the steps of each tool, and its rows as [ours, theirs, floor, target]. */
export const SPEED_PARTS = {
  large: {
    workspaces: () => [large(1), large(2)],
    ours(take, [first, sibling]) {
      resetStores();
      take("first archive, whole", `${ARCHIVE} "$1"`, warm(first));
      take("unarchive", `${UNARCHIVE} "$1"`, synced(first));
      take("a sibling, the wait with --background", `${ARCHIVE} --background "$1"`, warm(sibling));
      take("unarchive", `${UNARCHIVE} "$1"`, removed(sibling));
      resetStores();
      take("first archive, the wait with --background", `${ARCHIVE} --background "$1"`, warm(first));
      take("unarchive", `${UNARCHIVE} "$1"`, removed(first));
    },
    theirs: (take, [first]) => pipeRoundTrip(take, first),
    rows: [
      ["a sibling, the wait with --background", "the pipe without its rm", "hash", 0.6],
      ["first archive, the wait with --background", "the pipe without its rm", "hash", 1.1],
      ["first archive, whole", "the pipe", "hash", 1.0],
      ["unarchive", "the pipe back", "hash", 1.0],
    ],
  },
  "large-kept": {
    workspaces: () => [large(1)],
    prepare([path], take) {
      firstBackup(take, path);
      sh(`${ARCHIVE} --keep --if-changed "$1"`, path);
    },
    ours(take, [path]) {
      const keep = `${ARCHIVE} --keep --if-changed "$1"`;
      take("--keep --if-changed, one edit", keep, edited(path));
      take("--keep --if-changed, no change", keep, path);
      take("--in-place after one edit", `${UNARCHIVE} --in-place "$1"`, edited(path));
      checkpoints(take, path);
    },
    theirs: (take, [path]) => take("restic's further backup", restic.checkpoint, edited(path)),
    rows: [
      ["--keep --if-changed, no change", "restic's further backup", "stat", 0.3],
      ["--keep --if-changed, one edit", "restic's further backup", "stat", 0.6],
      ["--in-place after one edit", "restic's further backup", "stat", 0.8],
      ["checkpoint, one edit", "restic's further backup", "stat", 0.3],
      ["checkpoint, the first", "restic's first backup", "stat", 0.2],
    ],
  },
  status: {
    workspaces: () => Array.from({ length: 10 }, (_, index) => `${fleet()}/task-${index}`),
    prepare(paths) {
      resetStores();
      sh('du -s "$@"', ...paths);
    },
    ours: (take) => take("ten large worktrees", `${ARCHIVE} status "$1"`, `${fleet()}/repo`),
    theirs: (take, paths) => take("du -s", 'du -s "$@"', ...paths),
    rows: [["ten large worktrees", "du -s", "stat", 1.5]],
  },
  middling: againstPipe(middling, 1.1, 1.3),
  "middling-kept": checkpointOf(middling),
  "middling-installed": checkpointOf(middlingInstalled),
  small: {
    workspaces: () => [small()],
    ours: roundTrip,
    theirs(take, [path]) {
      resetStores(restic);
      take("restic", restic.archive, warm(path));
      take("restic's restore", restic.unarchive, synced(path));
    },
    rows: [
      ["archive", "restic", "hash", 0.5],
      ["unarchive", "restic's restore", "hash", 0.5],
    ],
  },
  file: againstPipe(() => oneFile(4)),
  tiny: againstPipe(() => tinyFiles(100_000)),
  million: againstPipe(() => tinyFiles(1_000_000)),
};

/** Prints a table for each part as it ends, so that a run that is cut short still gives some. */
export function benchSpeed(name) {
  const { workspaces, prepare, ours, theirs, rows } = SPEED_PARTS[name];
  const paths = workspaces();
  if (process.argv.includes("--build-only")) return;
  const samples = new Map();
  function take(step, script, ...args) {
    const sample = typeof script === "string" ? timed(script, ...args) : script;
    samples.set(step, [...(samples.get(step) ?? []), sample]);
    return sample;
  }
  const takeOther = (step, script, ...args) => take(`other ${step}`, `PATH="${OTHER_NODE}:$PATH"; ${script}`, ...args);
  const hasOther = OTHER_NODE !== undefined && name.startsWith("large");
  const measured = name === "status" ? paths : paths.slice(0, 1);
  function floors() {
    if (rows.some((row) => row[2] === "hash")) warm(paths[0]);
    for (const mode of new Set(rows.map((row) => row[2]))) take(mode, `${FLOOR} ${mode} "$@"`, ...measured);
  }
  const turns = [() => ours(take, paths), () => theirs(take, paths), floors];
  if (hasOther) turns.push(() => ours(takeOther, paths));
  prepare?.(paths, take);
  for (let run = 0; run < RUNS; run++) for (const at of turns.keys()) turns[(at + run) % turns.length]();

  const of = (step, key = "seconds") => median(samples.get(step).map((sample) => sample[key]));
  const lines = rows.map(([step, against, floor, target]) => [
    `${name}: ${step}`,
    of(step).toFixed(2),
    ...(hasOther ? [of(`other ${step}`).toFixed(2)] : []),
    `${against} ${of(against).toFixed(2)}`,
    `${floor} ${of(floor).toFixed(2)}`,
    (of(step) / of(against)).toFixed(2),
    target ?? "",
    of(step, "processor").toFixed(1),
    Math.round(of(step, "megabytes")),
  ]);
  const other = hasOther ? [`Node ${sh('"$1/node" --version', OTHER_NODE)}`] : [];
  const heading = ["Seconds", "Ours", ...other, "Theirs", "Floor", "Ratio", "Target", "Our processor time", "Peak MB"];
  printTable(`${name}; runs: ${RUNS}`, heading, lines);
}

function againstPipe(workspace, archiveTarget, unarchiveTarget) {
  return {
    workspaces: () => [workspace()],
    ours: roundTrip,
    theirs: (take, [path]) => pipeRoundTrip(take, path),
    rows: [
      ["archive", "the pipe", "hash", archiveTarget],
      ["unarchive", "the pipe back", "hash", unarchiveTarget],
    ],
  };
}

function checkpointOf(workspace) {
  return {
    workspaces: () => [workspace()],
    prepare: ([path], take) => firstBackup(take, path),
    ours: (take, [path]) => checkpoints(take, path),
    theirs: (take, [path]) => take("restic's further backup", restic.checkpoint, edited(path)),
    rows: [["checkpoint, one edit", "restic's further backup", "stat", 0.5]],
  };
}

function roundTrip(take, [path]) {
  resetStores();
  take("archive", `${ARCHIVE} "$1"`, warm(path));
  take("unarchive", `${UNARCHIVE} "$1"`, synced(path));
}

function pipeRoundTrip(take, path) {
  resetStores(pipe);
  const { seconds } = take("the pipe without its rm", pipe.capture, warm(path));
  take("the pipe", { seconds: seconds + timed('rm -rf "$1"', path).seconds });
  take("the pipe back", pipe.unarchive, synced(path));
}

/** It is measured once, since the further backups build on it. */
function firstBackup(take, path) {
  resetStores(restic);
  take("restic's first backup", restic.checkpoint, warm(path));
}

/** In a store of their own, which starts empty each time. */
function checkpoints(take, path) {
  const checkpoint = `${ARCHIVE} checkpoint --store out/checkpoints "$1"`;
  sh("rm -rf out/checkpoints");
  take("checkpoint, the first", checkpoint, edited(path));
  take("checkpoint, one edit", checkpoint, edited(path));
}

/** As in a worktree in use, the index knows the files' times. The files are on disk, and in the page cache. */
function warm(path) {
  sh('git -C "$1" status >/dev/null; sync; tar -c -C "$1" . | cat >/dev/null', path);
  return path;
}

function synced(path) {
  sh("sync");
  return path;
}

function edited(path) {
  sh(EDIT, path);
  return path;
}

/** Waits until the detached process has removed the last file and its journal. */
function removed(path) {
  const hidden = 'compgen -G "$(dirname "$1")/.ws-*" || compgen -G "$WS_ARCHIVE_STORE/journals/*"';
  sh(`while ${hidden}; do ((SECONDS < 600)); sleep 0.1; done`, path);
  return synced(path);
}
