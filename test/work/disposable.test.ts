// The layouts and times here are those of real installs by npm, pnpm, Yarn, Bun, pip, uv and cargo.
import { expect, test } from "vitest";
import { fleet } from "../support/fleet.js";

/** `put SECOND PATH...` writes files at that second of a day long past. `pkg SECOND FOLDER` writes a package. */
const FUNCTIONS = `
at() { local when=$1; shift; touch -h -d "@$(echo "1700000000 $when" | awk '{ printf "%.3f", $1 + $2 }')" "$@"; }
put() { local when=$1 file; shift; for file; do mkdir -p "$(dirname "$file")"; echo "$file" >>"$file"; at $when "$file"; done; }
pkg() { put $1 $2/index.js $2/README.md $2/lib/a.js $2/lib/b.js $2/lib/c.js $2/test/key.pem; echo "\${3:-{\\}}" >$2/package.json; at $1 $2/package.json; }
link() { mkdir -p "$(dirname "$3")"; ln -s "$2" "$3"; at $1 "$3"; }
tag() { mkdir -p $1; echo 'Signature: 8a477f597d28d172789f06886806bc55' >$1/CACHEDIR.TAG; }
record() { for file in "\${@:2}"; do echo "$file,sha256=$(openssl dgst -sha256 -binary $file | basenc --base64url | tr -d =),$(stat -c %s $file)"; done >$1/RECORD; }
printf '%s\\n' '/*/' '!/lib/' '.pnp.*' >>$REPO/.git/info/exclude
`;

const PNPM = "node_modules/.pnpm";
const SITE = "lib/python3.12/site-packages";

/** Each is made in a folder of its own, and is followed by the files that are work. */
const CASES = {
  npm: [
    `pkg 0 node_modules/a; pkg 0.5 node_modules/@s/b; pkg 0.5 node_modules/a/node_modules/c; link 1 ../a/index.js node_modules/.bin/a
    put 1 node_modules/.package-lock.json; put 90 node_modules/.cache/x node_modules/.vite/deps/y node_modules/a/__pycache__/z.pyc`,
  ],
  slow: ["pkg 0 node_modules/a; pkg 0.9 node_modules/b; put 1.8 node_modules/a/big.js node_modules/.package-lock.json"],
  edited: [
    `pkg 0 node_modules/a; put 0.5 node_modules/.package-lock.json; put 0.6 node_modules/a/lib/b.js
    link 9 /home/me/fork node_modules/fork; put 9 node_modules/.bin/mine node_modules/.cache/.env`,
    ...["a/lib/b.js", "fork", ".bin/mine", ".cache/.env"].map((name) => `node_modules/${name}`),
  ],
  again: [
    `pkg 0 node_modules/a; pkg 0 node_modules/b; put 2 node_modules/a/lib/b.js node_modules/b/{package.json,index.js} node_modules/fix.js
    pkg 2.5 node_modules/c; put 3 node_modules/.package-lock.json`,
    ...["a/lib/b.js", "b/package.json", "b/index.js", "fix.js"].map((name) => `node_modules/${name}`),
  ],
  built: [
    `pkg 0 node_modules/a '{"scripts":{"postinstall":"make"}}'; pkg 0 node_modules/b; put 0 node_modules/b/binding.gyp
    put 30 node_modules/{a,b}/addon.node node_modules/a/made.js node_modules/.yarn-integrity; put 31 node_modules/a/index.js`,
    "node_modules/a/index.js",
  ],
  rebuilt: [
    `pkg 0 node_modules/a '{"scripts":{"install":"make"}}'; put 5 node_modules/a/addon.node; put 8 node_modules/a/index.js
    pkg 10 node_modules/b; put 12 node_modules/a/lib/a.js; at 0 node_modules/a/lib; put 20 node_modules/.package-lock.json`,
    ...["node_modules/a/index.js", "node_modules/a/lib/a.js"],
  ],
  patched: [
    `pkg 0 node_modules/a '{"scripts":{"install":"make"}}'; put 5 node_modules/a/addon.node; put 60 node_modules/a/test/key.pem
    at 0 node_modules/a/test; put 7200 node_modules/a/{index.js,README.md} node_modules/.package-lock.json`,
    ...["index.js", "README.md", "test/key.pem"].map((name) => `node_modules/a/${name}`),
  ],
  pnpm: [
    `for name in a b c; do pkg 0 ${PNPM}/$name@1/node_modules/$name; link 50 .pnpm/$name@1/node_modules/$name node_modules/$name; done
    at -900 ${PNPM}/a@1/node_modules/a/README.md; put 52 ${PNPM}/b@1/node_modules/b/index.js ${PNPM}/c@1/node_modules/c/package.json
    at 50 ${PNPM}/*/node_modules; put 60 node_modules/.modules.yaml; put 60.1 node_modules/.bin/a ${PNPM}/lock.yaml; put 0 node_modules/.ignored/mine/index.js`,
    ...[".pnpm/b@1/node_modules/b/index.js", ".pnpm/c@1/node_modules/c/package.json", ".ignored/mine/index.js"].map(
      (name) => `node_modules/${name}`,
    ),
  ],
  berry: [
    `put 1 .yarn/install-state.gz .yarn/cache/a-npm-1.zip .pnp.cjs .yarn/unplugged/a/node_modules/a/.ready .yarn/patches/a.patch
    pkg 0 .yarn/unplugged/a/node_modules/a`,
    ".yarn/patches/a.patch",
  ],
  bun: [
    "put -50 bun.lock; pkg 0 node_modules/a; link 0 ../a/index.js node_modules/.bin/a; put 2 node_modules/a/lib/c.js; put -90 node_modules/mine/x.js",
    ...["bun.lock", "node_modules/a/lib/c.js", "node_modules/mine/x.js"],
  ],
  bunEdits: [
    "put -50 bun.lock; pkg 0 node_modules/a; put 5 node_modules/a/package.json; put 9 node_modules/a/index.js; at 0 node_modules",
    ...["bun.lock", "node_modules/a/package.json", "node_modules/a/index.js"],
  ],
  monorepo: [
    "put 0 web/package.json; pkg 0 web/node_modules/a; put 1 node_modules/.yarn-state.yml; put 0 data/node_modules/notes.txt",
    ...["web/package.json", "data/node_modules/notes.txt"],
  ],
  unmarked: [
    "put 0 node_modules/a/index.js out/model.bin target/x",
    "node_modules/a/index.js",
    "out/model.bin",
    "target/x",
  ],
  python: [
    `tag .; put 0 pyvenv.cfg; at 0 CACHEDIR.TAG; link 0 /usr/bin/python3 bin/python; put 4 bin/{activate,activate.csh,activate.fish}; put 60 bin/activate notes.txt
    put 9 bin/tool; mkdir -p ${SITE}; cd ${SITE}; put 9 a/{kept.py,same.py,cacert.pem} a-1.dist-info/METADATA; put 90 a/__pycache__/same.pyc a/new.py
    record a-1.dist-info a/{kept.py,same.py,cacert.pem} a-1.dist-info/METADATA ../../../bin/tool; at 10 a-1.dist-info/RECORD; echo A/KEPT.PY >a/kept.py`,
    ...["bin/activate", "notes.txt", `${SITE}/a/kept.py`, `${SITE}/a/new.py`],
  ],
  caches: [
    `tag target; put 0 target/debug/{app,libkeypair.rlib} target/deploy/vault-keypair.json .next/{page.js,.env.local}
    put 0 fake/CACHEDIR.TAG fake/result`,
    ...["target/deploy/vault-keypair.json", ".next/.env.local", "fake/CACHEDIR.TAG", "fake/result"],
  ],
};

test("slim keeps exactly the work, however often it runs, and status counts the same", async () => {
  const scripts = Object.entries(CASES).map(([name, [script]]) => `(mkdir ${name}; cd ${name}; ${script})`);
  const box = fleet(FUNCTIONS + scripts.join("\n"));
  const work = Object.entries(CASES).flatMap(([name, [, ...files]]) => files.map((file) => `${name}/${file}`));
  const ownIgnored = async () => (await box.archiver.status(box)).worktrees[0].ownIgnored;
  expect(await ownIgnored()).toBe(work.length);
  for (const status of ["slimmed", "nothing-to-slim"]) {
    const { workspaceId: workspace } = await box.archiver.archive({ path: box.ws });
    expect([(await box.archiver.slim()).status, (await box.archiver.slim()).status]).toEqual([
      status,
      "nothing-to-slim",
    ]);
    await box.archiver.unarchive({ workspace });
    expect(box.sh("git ls-files --others").split("\n").sort()).toEqual(work.sort());
  }
  expect(await ownIgnored()).toBe(work.length);
});

test("the edits that a checkpoint kept are work in it, though the packages that showed that are left out", async () => {
  const box = fleet(
    `${FUNCTIONS} put -50 bun.lock; pkg 0 node_modules/a; put 5 node_modules/a/{package.json,index.js}`,
  );
  await box.archiver.checkpoint({ path: box.ws });
  const [{ snapshots }] = (await box.archiver.list()).workspaces;
  expect(snapshots[0].work.ignored).toBe(2);
});

test("what is moved in among packages is work though it is old, and a sample of each package shows it", async () => {
  const box = fleet(`${FUNCTIONS}
    for name in clean file folder unmarked; do tree $name; pkg 0 node_modules/a; touch node_modules/.package-lock.json; done
    rm node_modules/.package-lock.json; put 0 $ROOT/patched.js $ROOT/fork/{a,b}.js; sleep 1.1
    cp -p $ROOT/patched.js ../file/node_modules/a/lib/b.js; mv $ROOT/fork ../folder/node_modules/a/lib/`);
  const { worktrees } = await box.archiver.status(box);
  const found = worktrees.map(({ branch, ownIgnored, counts }) => [branch, [ownIgnored, counts.ignored]]);
  expect(Object.fromEntries(found)).toEqual({
    task: [0, 0],
    clean: [0, 8],
    file: [1, 8],
    folder: [2, 10],
    unmarked: [7, 7],
  });
});

test("packages that stand for their peers hide none that is work", async () => {
  const box = fleet(`${FUNCTIONS}
    small() { for name; do mkdir -p node_modules/$name; touch node_modules/$name/{package.json,a.js,b.js}; done; }
    for name in clean first last edited own; do tree $name; small p{1..9}; touch node_modules/.package-lock.json; done
    printf '%s\\n' '!/node_modules/' '/node_modules/*' '!/node_modules/p5' >.gitignore; sleep 0.05
    (cd ../first; small a); (cd ../last; small z); echo 1 >>../edited/node_modules/p5/b.js`);
  const { worktrees } = await box.archiver.status(box);
  const found = worktrees.map(({ branch, ownIgnored, counts }) => [branch, [ownIgnored, counts.ignored]]);
  expect(Object.fromEntries(found)).toEqual({
    task: [0, 0],
    clean: [0, 28],
    first: [3, 31],
    last: [3, 31],
    edited: [1, 28],
    own: [0, 25],
  });
});
