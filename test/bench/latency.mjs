// The commands that a person waits for at a prompt.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BENCH, bytesIn, median, PROJECT, printTable, sh, timed } from "./measure.mjs";
import { ARCHIVE, resetStores, TOOLS } from "./tools.mjs";
import { large, oneFile } from "./workspaces.mjs";

/** Median milliseconds of each script, run in turn. */
function milliseconds(scripts, runs) {
  const rounds = Array.from({ length: runs }, () => scripts.map((script) => timed(script).seconds * 1000));
  return scripts.map((_, index) => Math.round(median(rounds.map((round) => round[index]))));
}

export function benchStartUp() {
  writeFileSync(join(BENCH, "empty.cjs"), "");
  const [bare, help] = milliseconds(["node empty.cjs", `${ARCHIVE} --help`], 31);
  printTable("Start-up, in ms; runs: 31", ["node", "ws-archive --help", "Difference"], [[bare, help, help - bare]]);
}

export function benchCat() {
  const cases = [
    [oneFile(4), "PLAN.md"],
    [large(1), "node_modules/react/index.js"],
  ];
  const rows = cases.map(([workspace, file]) => {
    resetStores(TOOLS["ws-archive"]);
    sh(`${ARCHIVE} --keep --id one "$1"`, workspace);
    const sizes = [workspace, TOOLS["ws-archive"].folder].map((folder) => Math.round(bytesIn(folder) / 1e6));
    return [...sizes, file, ...milliseconds([`${ARCHIVE} cat one ${file}`], 9)];
  });
  printTable("One file from a snapshot; runs: 9", ["Workspace MB", "Stored MB", "File", "ms"], rows);
}

export async function benchList() {
  resetStores(TOOLS["ws-archive"]);
  const { createArchiver } = await import(join(PROJECT, "dist/index.mjs"));
  const archiver = createArchiver({
    store: TOOLS["ws-archive"].folder,
    identity: join(BENCH, "key.txt"),
    config: false,
  });
  for (let index = 0; index < 1000; index++) {
    const path = join(BENCH, "out", `workspace-${index}`);
    mkdirSync(path);
    writeFileSync(join(path, "note.txt"), String(index));
    await archiver.archive({ path, plain: true, workspaceId: `workspace-${index}` });
  }
  printTable("ws-archive list; runs: 9", ["Workspaces", "ms"], [[1000, ...milliseconds([`${ARCHIVE} list`], 9)]]);
}
