// A process that makes one call, and gets SIGKILL once it has changed the disk so many times.
import { watchCalls } from "../faults/calls.js";
import { loadLibrary } from "../faults/sweep/library.js";

const { where, action, options, changes } = JSON.parse(process.argv[2]);
const archiver = loadLibrary(__dirname).createArchiver(where);
let left = changes;
watchCalls((call) => {
  if (call.changes && left-- === 0) process.kill(process.pid, "SIGKILL");
});
archiver[action](options).catch((error) => {
  if (!["refused", "not-found"].includes(error.kind)) throw error;
});
