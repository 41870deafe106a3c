// npm run demo: makes a throwaway dirty worktree, archives it, restores it, and compares. It needs only Node and git,
// and keeps its store and key in the same temporary folder.
import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "ws-archive-demo-")));
const repo = join(root, "repo");
const worktree = join(root, "login-fix");
const env = {
  PATH: process.env.PATH,
  HOME: join(root, "home"),
  GIT_CONFIG_NOSYSTEM: "1",
  WS_ARCHIVE_STORE: join(root, "store"),
  WS_ARCHIVE_IDENTITY: join(root, "key.txt"),
};

function git(cwd, ...args) {
  const identity = ["-c", "user.name=Demo", "-c", "user.email=demo@example.com"];
  return execFileSync("git", [...identity, ...args], { cwd, env, encoding: "utf8" });
}

function write(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
    fs.writeFileSync(join(folder, name), content);
  }
}

function run(command, ...args) {
  console.log(`\n$ ${command} ${args.join(" ")}`);
  const launcher = join(import.meta.dirname, "../../bin", `${command}.cjs`);
  execFileSync(process.execPath, [launcher, ...args], { cwd: root, env, stdio: "inherit" });
}

/** Each entry's mode, time and content, and what git makes of them. */
function describe() {
  const entries = fs
    .readdirSync(worktree, { recursive: true })
    .sort()
    .map((name) => {
      const stats = fs.lstatSync(join(worktree, name), { bigint: true });
      const hash =
        stats.isFile() &&
        createHash("sha256")
          .update(fs.readFileSync(join(worktree, name)))
          .digest("hex");
      return `${name} ${stats.mode} ${stats.mtimeNs / 1000n} ${hash}`;
    });
  const views = [
    ["status", "--short", "--ignored", "--branch"],
    ["ls-files", "--stage"],
    ["log", "--format=%H"],
  ];
  return { entries, git: views.map((args) => git(worktree, ...args)) };
}

try {
  write(repo, { "login.js": "export const login = () => false;\n", ".gitignore": ".env\nnode_modules/\n.xum/\n" });
  git(repo, "init", "-q", "-b", "main");
  git(repo, "add", "-A");
  git(repo, "commit", "-qm", "Start");
  git(repo, "worktree", "add", "-q", "-b", "login-fix", worktree);
  write(worktree, { "login.js": "export const login = () => true;\n" });
  git(worktree, "add", "-A");
  write(worktree, {
    "login.js": "export const login = (user) => user.isValid;\n",
    "notes.md": "Ask about expired sessions.\n",
    ".env": "TOKEN=not-in-git\n",
    "node_modules/auth/index.js": "// patched by hand\n",
    ".xum/user-attachments/1/screenshot.png": randomBytes(200_000),
  });

  const before = describe();
  console.log(`A worktree with staged, changed, untracked and ignored work:\n${before.git[0].trimEnd()}`);
  run("ws-archive", "login-fix", "--id", "login-fix");
  if (fs.existsSync(worktree)) throw new Error("the checkout is still there");
  run("ws-archive", "list");
  run("ws-unarchive", "login-fix");
  if (JSON.stringify(describe()) !== JSON.stringify(before)) throw new Error("the worktree came back different");
  console.log(
    `\nThe same as before: ${before.entries.length} entries (bytes, modes, times), git's status, index and log.`,
  );
} finally {
  fs.rmSync(root, { recursive: true, force: true });
}
