// Time, peak memory and bytes stored, for ws-archive, the pipe and restic in turn.
import { bytesIn, median, printTable, RUNS, sh, timed } from "./measure.mjs";
import { resetStores, TOOLS } from "./tools.mjs";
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
    record("sibling archive", archive(tool, sibling));
    record("unarchive", unarchive(tool, first));
    record("unarchive", unarchive(tool, sibling));
  });
}

/** As in a worktree in use, the index knows the files' times. The files are on disk, and in the page cache. */
function archive(tool, workspace) {
  sh('git -C "$1" status >/dev/null; sync; tar -c -C "$1" . | cat >/dev/null', workspace);
  const before = bytesIn(tool.folder);
  return { ...timed(tool.archive, workspace), stored: bytesIn(tool.folder) - before };
}

function unarchive(tool, workspace) {
  sh("sync");
  return { ...timed(tool.unarchive, workspace), stored: 0 };
}

function compare(title, workspace, runs, round) {
  const names = Object.keys(TOOLS);
  const samples = new Map();
  for (let run = 0; run < runs; run++) {
    // Each tool goes first in turn.
    for (const name of names.map((_, index) => names[(index + run) % names.length])) {
      resetStores(TOOLS[name]);
      sh('mkdir -p "$1"', TOOLS[name].folder);
      round(TOOLS[name], (step, sample) => samples.set(step, [...(samples.get(step) ?? []), { name, ...sample }]));
    }
  }
  const rows = [...samples].flatMap(([step, all]) => {
    const of = (name, key) => all.filter((sample) => sample.name === name).map((sample) => sample[key]);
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
