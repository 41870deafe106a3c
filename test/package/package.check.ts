// The package as others get it: installed outside the checkout, loaded by other runtimes, and bundled.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { buildSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { PROJECT, sandbox } from "../support/sandbox.js";

/** The variable that names each runtime's program, and what `--version` must say. */
const RUNTIMES = { NODE20: /^v20\./, NODE24: /^v24\./, BUN: /^\d+\.\d+\.\d+/ };
/** Enough entries for worker threads, enough dependencies for a shared layer, and names that trouble a runtime. */
const WORK = `
echo more >>notes.txt; save; mess; mkdir build node_modules empty; ln -s app.txt link; ln plan.md twin.md; echo x >'é ü'
head -c 3000000 /dev/urandom | split -b 5000 - build/; seq 2600000 | split -b 3000000 - node_modules/
if [[ $(uname) == Linux ]]; then echo x >$'bytes\\xff'; fi`;

const top = mkdtempSync(join(tmpdir(), "ws-package-"));
const [source, packed, bundled] = ["source", "packed", "bundled"].map((name) => join(top, name));
afterAll(() => rmSync(top, { recursive: true, force: true }));

function run(program, args, cwd, env = process.env) {
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd, env, encoding: "utf8" });
  if (status !== 0) throw new Error(`${program} ${args.join(" ")} failed: ${error ?? ""}${stdout}${stderr}`);
  return { stdout, stderr };
}

const npm = (args, cwd) => run("npm", args, cwd, { ...process.env, ...inject("npmEnvironment") });

function install(folder, what) {
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), '{ "private": true }');
  npm(["install", "--no-audit", "--no-fund", "--prefer-offline", what], folder);
}

beforeAll(() => {
  // A copy, so that the build starts from nothing and uncommitted changes count.
  cpSync(PROJECT, source, { recursive: true, filter: (path) => !/^(\.git|node_modules|dist)$/.test(basename(path)) });
  run("sh", ["-c", 'git init -q && git add -A && git commit -qm source && ln -s "$0/node_modules" .', PROJECT], source);
  npm(["pack", "--pack-destination", top], source);
  install(
    packed,
    join(
      top,
      readdirSync(top).find((name) => name.endsWith(".tgz")),
    ),
  );
  cpSync(join(import.meta.dirname, "host.cjs"), join(packed, "host.cjs"));
});

function expectRoundTrip(folder) {
  const { sh, ws, root, env } = sandbox();
  sh(WORK);
  const before = fingerprint(ws);
  run(join(folder, "node_modules/.bin/ws-archive"), [ws], root, env);
  expect(existsSync(ws)).toBe(false);
  run(join(folder, "node_modules/.bin/ws-unarchive"), [ws], root, env);
  expect(fingerprint(ws)).toEqual(before);
}

test("the commands work from the tarball", () => expectRoundTrip(packed));

test("the commands work from a git URL", () => {
  install(join(top, "cloned"), `git+file://${source}`);
  expectRoundTrip(join(top, "cloned"));
});

test("import and require give the same objects", () => {
  const program = `
    for (const name of ["ws-archive", "ws-archive/lifecycle", "ws-archive/xum"]) {
      import(name).then((imported) => {
        assert(Object.keys(imported).length > 0);
        assert.deepStrictEqual({ ...imported }, require(name));
        console.log(name);
      });
    }`;
  expect(run(process.execPath, ["-e", program], packed).stdout.trim().split("\n")).toHaveLength(3);
});

describe("types", () => {
  function check(file, compilerOptions) {
    const common = { strict: true, noEmit: true, target: "es2022", lib: ["es2022"], types: ["node"] };
    const typeRoots = [join(PROJECT, "node_modules/@types")];
    const config = { compilerOptions: { ...common, typeRoots, ...compilerOptions }, files: [file] };
    writeFileSync(join(packed, "tsconfig.json"), JSON.stringify(config));
    return run(join(PROJECT, "node_modules/.bin/tsc"), ["-p", packed], packed).stdout;
  }

  test.each([
    ["import", "consumer.mts", "node16"],
    ["require", "consumer.cts", "node16"],
    ["a bundler", "consumer.ts", "preserve"],
  ])("check by %s, the declarations too", (_, file, module) => {
    cpSync(join(import.meta.dirname, "consumer.ts"), join(packed, file));
    expect(check(file, { module })).toBe("");
  });

  test("the AI SDK's tool() takes the tool as it is", () => {
    cpSync(join(import.meta.dirname, "consumer.ts"), join(packed, "consumer.mts"));
    writeFileSync(
      join(packed, "sdk.mts"),
      `import { type InferToolInput, tool, type ToolSet } from "ai";
      import { lifecycle } from "./consumer.mjs";
      const made = tool(lifecycle);
      export const tools: ToolSet = { [lifecycle.name]: made };
      // @ts-expect-error The SDK knows the actions.
      export const action: InferToolInput<typeof made>["action"] = "delete";`,
    );
    const paths = { ai: [join(PROJECT, "node_modules/ai/dist/index.d.ts")] };
    expect(check("sdk.mts", { module: "node16", skipLibCheck: true, paths })).toBe("");
  });
});

describe("runtimes", () => {
  const hosts = Object.keys(RUNTIMES).flatMap((name) => [
    { name, how: "require", folder: packed, program: process.env[name] },
    { name, how: "one bundle", folder: bundled, program: process.env[name] },
  ]);

  beforeAll(() => {
    const options = { bundle: true, platform: "node", format: "cjs", outfile: join(bundled, "host.cjs") };
    expect(buildSync({ ...options, absWorkingDir: packed, entryPoints: ["host.cjs"] }).warnings).toEqual([]);
    expect(readdirSync(bundled)).toEqual(["host.cjs"]);
    expect(() => createRequire(options.outfile).resolve("ws-archive")).toThrow();
  });

  function ask({ name, folder, program }, action, { root, env }) {
    // Bun would download a package that the bundle lacks.
    const flags = name === "BUN" ? ["--no-install"] : [];
    const { stdout, stderr } = run(program, [...flags, join(folder, "host.cjs"), action], root, {
      ...env,
      NODE_PATH: "",
    });
    return { ...JSON.parse(stdout), stderr };
  }

  test.for(hosts)("a snapshot by $name through $how restores on each of them", (writer, { skip }) => {
    if (!writer.program && process.env.REQUIRE_PROGRAMS) throw new Error(`${writer.name} is not set`);
    skip(!writer.program, `set ${writer.name} to that runtime's program`);
    expect(run(writer.program, ["--version"], top).stdout).toMatch(RUNTIMES[writer.name]);
    const box = sandbox();
    box.sh(WORK);
    const before = fingerprint(box.ws);
    expect(ask(writer, "archive", box)).toEqual({ status: "archived", usedThreads: writer.name !== "BUN", stderr: "" });
    expect(readdirSync(join(box.store, "shared"))).toHaveLength(1);
    for (const reader of hosts.filter(({ program }) => program)) {
      const which = `${reader.name} through ${reader.how}`;
      expect(existsSync(box.ws)).toBe(false);
      expect(ask(reader, "restore", box), which).toEqual({
        status: "restored",
        usedThreads: reader.name !== "BUN",
        stderr: "",
      });
      expect(fingerprint(box.ws), which).toEqual(before);
      box.sh('git worktree remove --force "$WS"', box.repo);
    }
  });
});
