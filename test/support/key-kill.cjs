// Preloaded into a command: SIGKILL just before file call number KILL_AT, counted from the first that names KILL_IN.
const crypto = require("node:crypto");
const fs = require("node:fs");

const { scrypt } = crypto;
crypto.scrypt = (word, salt, size, cost, done) => scrypt(word, salt, size, { ...cost, N: 16 }, done);

// A kill before a call that only reads leaves the same files as one before the next call that writes.
const WRITING = ["mkdirSync", "writeSync", "write", "fsync", "renameSync", "unlinkSync", "linkSync", "lchownSync"];
let count = 0;
let begun = false;
for (const name of [...WRITING, "openSync"]) {
  const call = fs[name];
  fs[name] = (...args) => {
    begun ||= String(args[0]).startsWith(process.env.KILL_IN);
    const writes = name !== "openSync" || /^[wa]/.test(args[1]) || args[1] & fs.constants.O_CREAT;
    if (begun && writes && ++count === Number(process.env.KILL_AT)) process.kill(process.pid, "SIGKILL");
    return call(...args);
  };
}
