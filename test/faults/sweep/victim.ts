// A process that runs one operation and gets SIGKILL just before the given call.
import { writeSync } from "node:fs";
import { loadLibrary } from "./library.js";
import { watchPoints } from "./points.js";

const { root, where, action, options, point } = JSON.parse(process.argv[2]);
const archiver = loadLibrary(__dirname).createArchiver(where);
const programs = [];
watchPoints(root, (reached, call) => {
  if (call.args) programs.push(call);
  if (reached !== point) return;
  const running = programs.map(({ result }) => result).filter((child) => child?.exitCode === null);
  writeSync(1, JSON.stringify(running.map(({ pid }) => pid)));
  process.kill(process.pid, "SIGKILL");
});
archiver[action](options);
