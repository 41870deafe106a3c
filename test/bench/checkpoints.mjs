// What a checkpoint adds to the store, and whether a long history slows it or the timeline.
import { createRequire } from "node:module";
import { join } from "node:path";
import { BENCH, bytesIn, median, PROJECT, printTable, sh, timed } from "./measure.mjs";
import { ARCHIVE, resetStores, TOOLS } from "./tools.mjs";
import { small } from "./workspaces.mjs";

const SAMPLES = 5;

export async function benchHistory() {
  const [workspace, tool] = [small(), TOOLS["ws-archive"]];
  resetStores(tool);
  const { createArchiver } = createRequire(import.meta.url)(PROJECT);
  const archiver = createArchiver({ store: tool.folder, identity: join(BENCH, "key.txt"), config: false });
  const entries = Number(sh('find "$1" | wc -l', workspace));
  let taken = 0;
  // Each turn writes a new file of 4 kB, so that the checkpoints come to rest on more and more layers.
  const edit = () =>
    sh('mkdir -p "$1/turns"; head -c 3000 /dev/urandom | base64 >"$1/turns/$2"', workspace, `${taken++}`);

  function turn() {
    edit();
    const before = bytesIn(tool.folder);
    return { ...timed(`${ARCHIVE} checkpoint "$1"`, workspace), added: bytesIn(tool.folder) - before };
  }

  const rows = [];
  try {
    for (const count of [10, 300]) {
      while (taken < count - SAMPLES) {
        edit();
        await archiver.checkpoint({ path: workspace });
      }
      const turns = Array.from({ length: SAMPLES }, turn);
      const lists = Array.from({ length: SAMPLES }, () => timed(`${ARCHIVE} list "$1"`, workspace));
      const perEntry = turns.reduce((sum, { added }) => sum + added - 3000, 0) / SAMPLES / (entries + taken);
      const times = [turns, lists].map((samples) => median(samples.map(({ seconds }) => seconds)).toFixed(2));
      rows.push([count, ...times, Math.round(perEntry), (bytesIn(tool.folder) / 1e6).toFixed(1)]);
    }
  } finally {
    sh('rm -rf "$1/turns"', workspace);
  }
  const heading = ["Checkpoints", "`checkpoint`, s", "`list`, s", "Bytes added for each entry", "Store, MB"];
  printTable(`small, a long history: ${entries} entries`, heading, rows);
}
