// The longest that the library keeps a host's event loop from turning: the largest gap of a 1 ms timer.
import { join } from "node:path";
import { BENCH, median, PROJECT, printTable, RUNS, sh } from "./measure.mjs";
import { resetStores, TOOLS } from "./tools.mjs";
import { large, small } from "./workspaces.mjs";

async function longestGap(action) {
  sh("sync");
  let last = performance.now();
  let longest = 0;
  function tick() {
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  }
  const timer = setInterval(tick, 1);
  await action().finally(() => clearInterval(timer));
  tick();
  return longest;
}

export async function benchEventLoop() {
  const { createArchiver } = await import(join(PROJECT, "dist/index.mjs"));
  const rows = [];
  for (const [name, path] of Object.entries({ small: small(), large: large(1) })) {
    const gaps = { archive: [], unarchive: [] };
    for (let run = 0; run < RUNS; run++) {
      resetStores(TOOLS["ws-archive"]);
      const archiver = createArchiver({
        store: TOOLS["ws-archive"].folder,
        identity: join(BENCH, "key.txt"),
        config: false,
      });
      gaps.archive.push(await longestGap(() => archiver.archive({ path })));
      gaps.unarchive.push(await longestGap(() => archiver.unarchive({ workspace: path })));
    }
    for (const [step, all] of Object.entries(gaps))
      rows.push([name, step, Math.round(median(all)), Math.round(Math.max(...all))]);
  }
  printTable(`Longest block of the event loop; runs: ${RUNS}`, ["Workspace", "Step", "Median ms", "Worst ms"], rows);
}
