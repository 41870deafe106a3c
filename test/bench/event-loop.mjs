// What the library costs its host: the longest block of the event loop, and the peak memory.
import { median, PROJECT, printTable, RUNS, sh, timed } from "./measure.mjs";
import { resetStores, TOOLS } from "./tools.mjs";
import { large, small } from "./workspaces.mjs";

export function benchEventLoop() {
  const rows = Object.entries({ small: small(), large: large(1) }).flatMap(([name, path]) => {
    const samples = { archive: [], unarchive: [] };
    for (let run = 0; run < RUNS; run++) {
      resetStores(TOOLS["ws-archive"]);
      for (const [method, all] of Object.entries(samples)) {
        sh("sync");
        all.push(timed(`node "${PROJECT}/test/bench/host.mjs" "$1" "$2"`, method, path));
      }
    }
    return Object.entries(samples).map(([method, all]) => {
      const gaps = all.map(({ output }) => Number(output));
      const figures = [median(gaps), Math.max(...gaps), median(all.map(({ megabytes }) => megabytes))];
      return [name, method, ...figures.map(Math.round)];
    });
  });
  const heading = ["Workspace", "Step", "Longest block, median ms", "Worst ms", "Peak MB"];
  printTable(`The library in a host; runs: ${RUNS}`, heading, rows);
}
