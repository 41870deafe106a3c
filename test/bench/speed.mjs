// Time, peak memory and bytes stored, for ws-archive, the pipe and restic in turn.
import { bytesIn, median, printTable, RUNS, sh, timed } from "./measure.mjs";
import { ARCHIVE, resetStores, TOOLS } from "./tools.mjs";
import { large } from "./workspaces.mjs";

export function benchOne(title, workspace, runs) {
  compare(title, workspace, runs, (tool, record) => {
    record("archive", archive(tool, workspace));
    record("unarchive", unarchive(tool, workspace));
  });
}

export function benchLarge() {
  const [first, sibling] = [large(1), large(2)];
  compare("large", first, RUNS, (tool, record) => {
    record("first archive", archive(tool, first));
    if (tool.background) {
      inBackground(tool, sibling, (step, sample) => record(`sibling, ${step}`, sample, "sibling archive"));
      record("unarchive", unarchive(tool, sibling));
      inBackground(tool, sibling, (step, sample) => record(`after a restore, ${step}`, sample, "sibling archive"));
      unarchive(tool, sibling);
      // The store no longer knows the checkout, which makes it a sibling again.
      sh(`${ARCHIVE} forget "$1" --yes`, sibling);
    }
    record("sibling archive", archive(tool, sibling));
    record("unarchive", unarchive(tool, first));
    record("unarchive", unarchive(tool, sibling));
  });
}

export function benchCheckpoints() {
  const workspace = large(1);
  const edit = 'echo "one more line" >>"$1/PLAN.md"';
  function round(tool, record) {
    prepare(workspace);
    sh(tool.checkpoint, workspace);
    for (let turn = 0; turn < 3; turn++) {
      sh(edit, workspace);
      record("after one edit", storing(tool, tool.checkpoint, workspace));
      record("with no change", storing(tool, tool.checkpoint, workspace));
    }
  }
  compare("large, further checkpoints", workspace, RUNS, round, ["ws-archive", "restic"]);
}

/** The caller's wait, and the time until the detached process has removed the last file and its journal. */
function inBackground(tool, workspace, record) {
  const wait = archive({ ...tool, archive: tool.background }, workspace);
  const hidden = 'compgen -G "$(dirname "$1")/.ws-*" || compgen -G "$WS_ARCHIVE_STORE/journals/*"';
  sh(`while ${hidden}; do ((SECONDS < 600)); sleep 0.1; done`, workspace);
  record("the wait with --background", wait);
  record("until that removal has ended", { ...wait, seconds: (performance.now() - wait.start) / 1000 });
}

/** As in a worktree in use, the index knows the files' times. The files are on disk, and in the page cache. */
function prepare(workspace) {
  sh('git -C "$1" status >/dev/null; sync; tar -c -C "$1" . | cat >/dev/null', workspace);
}

function archive(tool, workspace) {
  prepare(workspace);
  return storing(tool, tool.archive, workspace);
}

function storing(tool, script, workspace) {
  const before = bytesIn(tool.folder);
  return { ...timed(script, workspace), stored: bytesIn(tool.folder) - before };
}

function unarchive(tool, workspace) {
  sh("sync");
  return { ...timed(tool.unarchive, workspace), stored: 0 };
}

/** `round` records steps. One that the other tools lack names their step that it is held against. */
function compare(title, workspace, runs, round, names = Object.keys(TOOLS)) {
  const against = new Map();
  const samples = new Map();
  for (let run = 0; run < runs; run++) {
    // Each tool goes first in turn.
    for (const name of names.map((_, index) => names[(index + run) % names.length])) {
      resetStores(TOOLS[name]);
      sh('mkdir -p "$1"', TOOLS[name].folder);
      round(TOOLS[name], (step, sample, theirs = step) => {
        samples.set(step, [...(samples.get(step) ?? []), { name, ...sample }]);
        against.set(step, theirs);
      });
    }
  }
  const rows = [...against].flatMap(([step, theirs]) => {
    const of = (name, key) =>
      samples.get(name === names[0] ? step : theirs).flatMap((sample) => (sample.name === name ? sample[key] : []));
    return names.map((name) => [
      step,
      name,
      median(of(name, "seconds")).toFixed(2),
      `${Math.min(...of(name, "seconds")).toFixed(2)} to ${Math.max(...of(name, "seconds")).toFixed(2)}`,
      name === names[0] ? "" : (median(of(names[0], "seconds")) / median(of(name, "seconds"))).toFixed(2),
      Math.round(median(of(name, "megabytes"))),
      (median(of(name, "stored")) / 1e6).toFixed(1),
    ]);
  });
  const files = sh('find "$1" -type f | wc -l', workspace);
  const heading = ["Step", "Tool", "Seconds", "Range", "Ours / theirs", "Peak MB", "Stored MB"];
  printTable(`${title}: ${files} files, ${Math.round(bytesIn(workspace) / 1e6)} MB; runs: ${runs}`, heading, rows);
}
