// npm run bench [-- PART... [--build-only]]: the figures of docs/performance.md, which has the method.
import { cpus, totalmem } from "node:os";
import { benchHistory } from "./checkpoints.mjs";
import { benchEventLoop } from "./event-loop.mjs";
import { benchCat, benchList, benchStartUp } from "./latency.mjs";
import { sh } from "./measure.mjs";
import { benchGrowth, benchMonth, benchSpace } from "./space.mjs";
import { benchSpeed, SPEED_PARTS } from "./speed.mjs";

const PARTS = {
  ...Object.fromEntries(Object.keys(SPEED_PARTS).map((name) => [name, () => benchSpeed(name)])),
  history: benchHistory,
  loop: benchEventLoop,
  start: benchStartUp,
  space: benchSpace,
  month: benchMonth,
  growth: benchGrowth,
  cat: benchCat,
  list: benchList,
};

/** The parts that make the table of targets, the quickest first. */
const TABLE = ["small", "middling", "middling-kept", "middling-installed", "status", "large-kept", "large"];

const given = process.argv.slice(2).filter((word) => word !== "--build-only");
const wanted = given.length > 0 ? given : TABLE;
const unknown = wanted.find((name) => !(name in PARTS));
if (unknown) throw new Error(`no part is named ${unknown}; there are: ${Object.keys(PARTS).join(", ")}`);

console.log(`${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
console.log(sh("git version; zstd --version; echo age $(age --version); restic version"));
for (const name of wanted) await PARTS[name]();
