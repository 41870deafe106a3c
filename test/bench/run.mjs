// npm run bench [-- PART...]: the figures of docs/performance.md. It needs age, zstd, restic and GNU time,
// the npm registry, and about 45 GB in BENCH_DIR. BENCH_RUNS sets the number of runs behind each median.
import { cpus, totalmem } from "node:os";
import { benchEventLoop } from "./event-loop.mjs";
import { benchCat, benchList, benchStartUp, benchStatus } from "./latency.mjs";
import { RUNS, sh } from "./measure.mjs";
import { benchGrowth, benchMonth, benchSpace } from "./space.mjs";
import { benchCheckpoints, benchLarge, benchOne } from "./speed.mjs";
import { middling, oneFile, small, tinyFiles } from "./workspaces.mjs";

const PARTS = {
  loop: benchEventLoop,
  start: benchStartUp,
  small: () => benchOne("small", small(), 3 * RUNS),
  middling: () => benchOne("middling", middling(), RUNS),
  large: benchLarge,
  checkpoints: benchCheckpoints,
  status: benchStatus,
  file: () => benchOne("one 4 GB file", oneFile(4), RUNS),
  tiny: () => benchOne("100,000 tiny files", tinyFiles(100_000), RUNS),
  million: () => benchOne("1,000,000 tiny files", tinyFiles(1_000_000), RUNS),
  space: benchSpace,
  month: benchMonth,
  growth: benchGrowth,
  cat: benchCat,
  list: benchList,
};

/** `quick` stands for these, and makes one run the default. */
const QUICK = ["start", "small", "middling", "large", "checkpoints", "status", "loop"];

const given = process.argv.slice(2).flatMap((name) => (name === "quick" ? QUICK : name));
const wanted = given.length > 0 ? given : Object.keys(PARTS);
const unknown = wanted.find((name) => !(name in PARTS));
if (unknown) throw new Error(`no part is named ${unknown}; there are: quick, ${Object.keys(PARTS).join(", ")}`);

console.log(`${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
console.log(sh("git version; zstd --version; echo age $(age --version); restic version"));
for (const name of wanted) await PARTS[name]();
