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

/** The dependencies of the middling workspace, which has about 400 MB. */
const FEWER = "aws-sdk core-js date-fns echarts eslint monaco-editor react react-dom rxjs three typescript webpack";

/** In the month of use, each of these goes through its versions at an even pace. */
const DRIFTING = {
  prettier: ["3.2.5", "3.3.3", "3.4.2", "3.5.3", "3.6.2"],
  "react-dom": ["18.2.0", "18.3.1", "19.0.0", "19.1.0"],
  three: ["0.165.0", "0.166.1", "0.167.1", "0.168.0", "0.169.0", "0.170.0"],
  typescript: ["5.3.3", "5.4.5", "5.5.4", "5.6.3", "5.7.3", "5.8.3", "5.9.3"],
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
    sh(`cd "$1" && npm ci ${NPM}`, folder);
    appendFileSync(join(folder, "node_modules/react/index.js"), `// patched in ${number}\n`);
  });

export const middling = () =>
  worktree("middling", (folder) =>
    sh(`mkdir "$2/node_modules"; cd "$1/node_modules"; cp -a ${FEWER} "$2/node_modules"`, large(1), folder),
  );

/** The same packages and those that they need, installed by npm. Unlike the copies, they are disposable. */
export const middlingInstalled = () =>
  worktree("middling-installed", (folder) => {
    const dependencies = Object.fromEntries(FEWER.split(" ").map((name) => [name, DEPENDENCIES[name]]));
    writeFileSync(join(folder, "package.json"), JSON.stringify({ name: "app", dependencies }, null, 2));
    sh(`cd "$1" && npm install ${NPM}`, folder);
  });

/** The middling workspace as it is on one day of 30. Its packages are hard links, which are quick to make. */
export function onDay(day) {
  const versions = once(join(BENCH, "versions"), () => {
    const all = Object.entries(DRIFTING).flatMap(([name, list]) =>
      list.map((v) => [`${name}-${v}`, `npm:${name}@${v}`]),
    );
    mkdirSync(join(BENCH, "versions"));
    writeFileSync(join(BENCH, "versions/package.json"), JSON.stringify({ dependencies: Object.fromEntries(all) }));
    sh(`cd versions && npm install ${NPM} && cp -a "$1/node_modules" base`, middling());
  });
  return worktree(`day-${day}`, (folder) => {
    sh('cp -al "$1/base" "$2/node_modules"', versions, folder);
    for (const [name, list] of Object.entries(DRIFTING)) {
      const from = join(versions, "node_modules", `${name}-${list[Math.floor((day * list.length) / 30)]}`);
      sh('rm -rf "$2"; cp -al "$1" "$2"', from, join(folder, "node_modules", name));
    }
  });
}

/** A repository of its own with ten worktrees of 100,000 files, nearly all of them in node_modules. */
export function fleet() {
  const folder = join(BENCH, "fleet");
  return once(folder, () => {
    sh('git clone -q "$1.git" fleet/repo', repository());
    for (let tree = 0; tree < 10; tree++) {
      sh('git -C fleet/repo worktree add -q -b "task-$1" "../task-$1"; git -C "fleet/task-$1" status', String(tree));
      writeTiny(join(folder, `task-${tree}/node_modules`), 97_000, 10, () => "");
    }
  });
}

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
  worktree(`tiny-${count}`, (folder) =>
    writeTiny(join(folder, "data"), count, 1000, (n) => `{"row":${n},"value":${(n * 7919) % 10007}}\n`),
  );

function writeTiny(folder, count, inEach, contentOf) {
  for (let n = 0; n < count; n++) {
    const parent = join(folder, String(Math.floor(n / inEach)));
    if (n % inEach === 0) mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `${n}.json`), contentOf(n));
  }
}
