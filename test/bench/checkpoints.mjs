// What a checkpoint adds to the store, and whether a long history slows it or the timeline.
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { BENCH, bytesIn, median, PROJECT, printTable, sh, timed } from "./measure.mjs";
import { ARCHIVE, resetStores, TOOLS } from "./tools.mjs";
import { small } from "./workspaces.mjs";

const SAMPLES = 5;
const TURN_BYTES = 3000;
const STORE = TOOLS["ws-archive"].folder;

export async function benchHistory() {
  benchBytes();
  await benchTimes();
}

/** Each turn writes a new file, so that the checkpoints come to rest on more and more layers, and rewrites another. */
function edit(workspace) {
  mkdirSync(join(workspace, "turns"), { recursive: true });
  writeFileSync(join(workspace, "turns", randomBytes(4).toString("hex")), randomBytes(TURN_BYTES));
  writeFileSync(join(workspace, "turns/notes"), randomBytes(8).toString("hex"));
}

function turn(workspace) {
  edit(workspace);
  return timed(`${ARCHIVE} checkpoint "$1"`, workspace);
}

function benchBytes() {
  const workspace = small();
  resetStores();
  turn(workspace);
  const [first, entries] = [bytesIn(STORE), Number(sh('find "$1" | wc -l', workspace))];
  for (let count = 0; count < SAMPLES; count++) turn(workspace);
  sh('rm -r "$1/turns"', workspace);
  const perEntry = ((bytesIn(STORE) - first) / SAMPLES - TURN_BYTES) / entries;
  const heading = ["Entries", "First, MB", "Further, bytes for each entry beyond the change"];
  printTable("small, what a checkpoint adds", heading, [[entries, (first / 1e6).toFixed(1), Math.round(perEntry)]]);
}

/** In a worktree with next to nothing in it, where the history's share of the time is greatest. */
async function benchTimes() {
  const workspace = join(BENCH, "history/task");
  sh(`rm -rf history; git init -q -b main history/repo; cd history/repo
      git commit -q --allow-empty -m start; git worktree add -q ../task`);
  resetStores();
  const { createArchiver } = createRequire(import.meta.url)(PROJECT);
  const archiver = createArchiver({ store: STORE, identity: join(BENCH, "key.txt"), config: false });
  const rows = [];
  let taken = 0;
  for (const count of [10, 300]) {
    for (; taken < count - SAMPLES; taken++) {
      edit(workspace);
      await archiver.checkpoint({ path: workspace });
    }
    const turns = Array.from({ length: SAMPLES }, () => turn(workspace));
    const lists = Array.from({ length: SAMPLES }, () => timed(`${ARCHIVE} list "$1"`, workspace));
    taken += SAMPLES;
    rows.push([count, ...[turns, lists].map((samples) => median(samples.map(({ seconds }) => seconds)).toFixed(2))]);
  }
  printTable("A long history, in seconds", ["Checkpoints", "`checkpoint`", "`list`"], rows);
}
