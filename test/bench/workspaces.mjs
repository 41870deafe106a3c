// Builds the benchmark's workspaces from registry packages, once, in BENCH_DIR.
import { randomFillSync } from "node:crypto";
import { appendFileSync, cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BENCH, sh } from "./measure.mjs";

/** The tracked files of the project: these packages' own. */
const SOURCES = { typescript: "5.9.3", webpack: "5.114.2", eslint: "9.39.5", lodash: "4.18.1", yaml: "2.6.1" };

const DEPENDENCIES = {
  "@mui/icons-material": "6.5.0",
  "@mui/material": "6.5.0",
  "@swc/core": "1.16.31",
  antd: "5.29.3",
  "aws-sdk": "2.1693.0",
  "core-js": "3.52.0",
  "date-fns": "4.4.0",
  echarts: "5.6.0",
  eslint: "9.39.5",
  firebase: "11.10.0",
  googleapis: "144.0.0",
  jest: "29.7.0",
  "lucide-react": "0.460.0",
  mermaid: "11.17.2",
  "monaco-editor": "0.52.2",
  next: "15.5.31",
  react: "19.3.1",
  "react-dom": "19.3.1",
  "react-icons": "5.7.0",
  "react-native": "0.76.9",
  rxjs: "7.8.2",
  three: "0.170.0",
  typescript: "5.9.3",
  webpack: "5.114.2",
};

const NPM = "--ignore-scripts --legacy-peer-deps --no-audit --no-fund --loglevel=error";
const REPO = join(BENCH, "repo");

/** Runs `build` unless an earlier run finished it. */
function once(folder, build) {
  const done = `${folder}.built`;
  if (existsSync(done) && existsSync(folder)) return folder;
  console.error(`building ${folder}`);
  sh('rm -rf "$1"', folder);
  build();
  writeFileSync(done, "");
  return folder;
}

function repository() {
  return once(REPO, () => {
    const download = join(BENCH, "download");
    mkdirSync(download, { recursive: true });
    writeFileSync(join(download, "package.json"), JSON.stringify({ dependencies: SOURCES }));
    sh(`cd "$1" && npm install ${NPM}`, download);
    for (const name of Object.keys(SOURCES)) {
      const from = join(download, "node_modules", name);
      const filter = (path) => !/node_modules|\.map$/.test(path.slice(from.length));
      cpSync(from, join(REPO, "packages", name), { recursive: true, filter });
    }
    writeFileSync(join(REPO, "package.json"), JSON.stringify({ name: "app", dependencies: DEPENDENCIES }, null, 2));
    writeFileSync(join(REPO, ".gitignore"), "node_modules/\n.env\n/data/\n");
    sh(
      `rm -rf "$2" "$1.git"; cd "$1" && npm install --package-lock-only ${NPM}
       git init -q -b main && git add -A && git commit -qm start && git gc -q
       git clone -q --bare . "$1.git" && git remote add origin "$1.git" && git fetch -q && git remote set-head origin main`,
      REPO,
      download,
    );
  });
}

/** A worktree with a commit, staged and unstaged edits, and untracked and ignored files, all its own. */
function worktree(name, fill = () => undefined) {
  const folder = join(BENCH, "trees", name);
  return once(folder, () => {
    sh(
      `git -C "$1" worktree prune; git -C "$1" worktree add -q -B "$3" "$2" main && cd "$2"
       echo "// $3" >>packages/lodash/map.js && git commit -qam "Work on $3"
       echo "// staged in $3" >>packages/lodash/each.js && git add -A
       echo "// edited in $3" >>packages/webpack/lib/Compiler.js
       echo "Plan for $3" >PLAN.md && echo "TOKEN=$3" >.env`,
      repository(),
      folder,
      name,
    );
    fill(folder);
  });
}

export const small = () => worktree("small");

/** Each has its own `npm ci`, and its own edit inside node_modules. */
export const large = (number) =>
  worktree(`large-${number}`, (folder) => {
    sh(`cd "$1" && npm ci --prefer-offline ${NPM}`, folder);
    appendFileSync(join(folder, "node_modules/react/index.js"), `// patched in ${number}\n`);
  });

/** Small, with 25 MB of dependencies: enough for a layer. */
export const layered = () =>
  worktree("layered", (folder) =>
    cpSync(join(folder, "packages/typescript"), join(folder, "node_modules/typescript"), { recursive: true }),
  );

export const oneFile = (gigabytes) =>
  worktree(`file-${gigabytes}gb`, (folder) => {
    mkdirSync(join(folder, "data"));
    const block = Buffer.alloc(50e6);
    for (let n = 0; n < gigabytes * 20; n++) appendFileSync(join(folder, "data/weights.bin"), randomFillSync(block));
  });

export const tinyFiles = (count) =>
  worktree(`tiny-${count}`, (folder) => {
    for (let n = 0; n < count; n++) {
      const parent = join(folder, "data", String(Math.floor(n / 1000)));
      if (n % 1000 === 0) mkdirSync(parent, { recursive: true });
      writeFileSync(join(parent, `${n}.json`), `{"row":${n},"value":${(n * 7919) % 10007}}\n`);
    }
  });
