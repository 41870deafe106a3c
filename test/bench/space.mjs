// What ten worktrees of one project cost, and whether a fuller store slows an archive.
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BENCH, bytesIn, median, printTable, sh, timed } from "./measure.mjs";
import { ARCHIVE, resetStores, TOOLS } from "./tools.mjs";
import { large, layered, onDay } from "./workspaces.mjs";

export function benchSpace() {
  const workspaces = Array.from({ length: 10 }, (_, index) => large(index + 1));
  const size = bytesIn(workspaces[1]);
  function fill(tool, script, config = {}) {
    resetStores(tool);
    mkdirSync(join(BENCH, "config/ws-archive"), { recursive: true });
    writeFileSync(join(BENCH, "config/ws-archive/config.json"), JSON.stringify(config));
    return workspaces.map((workspace) => {
      sh(script, workspace);
      return bytesIn(tool.folder);
    });
  }
  const totals = {
    "ws-archive": fill(TOOLS["ws-archive"], `${ARCHIVE} --keep "$1"`),
    "ws-archive, shareTracked": fill(TOOLS["ws-archive"], `${ARCHIVE} --keep "$1"`, { shareTracked: true }),
    restic: fill(TOOLS.restic, 'cd "$1" && restic backup -q .'),
  };
  const rows = Object.entries(totals).map(([name, sizes]) => {
    const most = Math.max(...sizes.slice(1).map((total, index) => total - sizes[index]));
    const megabytes = [sizes[0], most, sizes[9]].map((bytes) => (bytes / 1e6).toFixed(1));
    return [name, ...megabytes, `${((100 * most) / size).toFixed(2)}%`, (sizes[9] / totals.restic[9]).toFixed(2)];
  });
  const heading = [
    "Store",
    "First MB",
    "Most that another added, MB",
    "All ten, MB",
    "Added / workspace",
    "Against restic",
  ];
  printTable(`Ten worktrees of ${Math.round(size / 1e6)} MB each`, heading, rows);
}

/** Thirty worktrees are archived in turn while their dependencies drift. Then the oldest twenty are forgotten. */
export function benchMonth() {
  resetStores(TOOLS.restic);
  mkdirSync(join(BENCH, "out/tracked/ws-archive"), { recursive: true });
  writeFileSync(join(BENCH, "out/tracked/ws-archive/config.json"), '{ "shareTracked": true }');
  const withTracked = `XDG_CONFIG_HOME="$PWD/out/tracked" WS_ARCHIVE_STORE="$PWD/out/tracked/store" ${ARCHIVE}`;
  for (let day = 0; day < 30; day++) {
    const script = `(${TOOLS.restic.checkpoint}); ${withTracked} --keep --id "$2" "$1"; ${ARCHIVE} --id "$2" "$1"`;
    sh(script, onDay(day), `day-${day}`);
  }
  const oldest = Array.from({ length: 20 }, (_, day) => `day-${day}`).join(" ");
  const forget = (command) => `${command} forget ${oldest} --yes; ${command} prune --yes`;
  const steps = {
    "all thirty": "true",
    "the newest ten": `${forget(ARCHIVE)}; ${forget(withTracked)}; restic forget -q --group-by "" --keep-last 10 --prune`,
    "after slim": `${ARCHIVE} slim --yes; ${withTracked} slim --yes`,
  };
  const rows = Object.entries(steps).map(([name, script]) => {
    sh(script);
    const sizes = ["store", "tracked/store", "restic"].map((folder) => bytesIn(join(BENCH, "out", folder)));
    const ratios = sizes.slice(0, 2).map((bytes) => (bytes / sizes[2]).toFixed(2));
    return [name, ...sizes.map((bytes) => (bytes / 1e6).toFixed(1)), ...ratios];
  });
  const heading = ["Kept", "Ours, MB", "With shareTracked", "restic", "Ours / restic", "With shareTracked / restic"];
  printTable("A month of use", heading, rows);
}

/** Every snapshot is of a new workspace and has an edit of its own in node_modules, so each adds a layer. */
export function benchGrowth() {
  const workspace = layered();
  resetStores(TOOLS["ws-archive"]);
  const seconds = Array.from({ length: 105 }, (_, index) => {
    appendFileSync(join(workspace, "node_modules/typescript/package.json"), " ");
    return timed(`${ARCHIVE} --keep --id "w$2" "$1"`, workspace, String(index)).seconds;
  });
  const rows = [10, 100].map((count) => [count, median(seconds.slice(count - 4, count + 5)).toFixed(2)]);
  printTable(
    "Time of a snapshot with a layer; median of the nine around each count",
    ["Snapshots in the store", "Seconds"],
    rows,
  );
}
