// node host.mjs archive|unarchive PATH: one call of the library, in a process with no flags for V8.
// Prints the largest gap of a 1 ms timer, which is the longest that the library kept the event loop from turning.
import { createArchiver } from "../../dist/index.mjs";

const [method, path] = process.argv.slice(2);
const archiver = createArchiver();
let last = performance.now();
let longest = 0;
function tick() {
  longest = Math.max(longest, performance.now() - last);
  last = performance.now();
}
const timer = setInterval(tick, 1);
await archiver[method](method === "archive" ? { path } : { workspace: path });
clearInterval(timer);
tick();
console.log(longest);
