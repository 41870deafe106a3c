import { existsSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { encrypt, manifestFor, write } from "../../snapshot/reference.js";
import { browsing, damage, LAYERED } from "../../support/browse.js";

const extract = (box, patterns, options = {}) =>
  box.archiver.extract({ workspace: "w", patterns, to: `${box.root}/out`, ...options });
const listing = (box, folder = "out") =>
  box.sh("find . -mindepth 1 | LC_ALL=C sort | cut -c3-", `${box.root}/${folder}`).split("\n");

test("takes what matches, exactly as it was, with no repository and no git", async () => {
  const box = browsing();
  box.sh(`${LAYERED}; mess; mkdir -p d/empty d/locked; echo x >d/locked/f; ln app.txt d/hard1; ln app.txt d/hard2; ln -s ../nowhere d/link
    mkfifo d/pipe; echo odd >$'d/caf\\xe9'; chmod 750 d/hard1; chmod 555 d/locked; touch -d 2001-02-03 d/locked d`);
  await box.keep();
  const describe =
    "find d node_modules -printf '%p %y %m %l %T@\\n' | LC_ALL=C sort | sed 's/....$//'; cat d/hard? node_modules/* | sha256sum";
  const before = box.sh(describe);
  box.sh('rm -rf "$REPO"');
  expect(box.alone("extract", "w", "d/", "node_modules", "--to", "out").stdout).toMatch(/^Extracted 8 files/);
  expect(box.sh(describe, `${box.root}/out`)).toBe(before);
  expect(box.sh("ls -A; stat -c %h d/hard1", `${box.root}/out`)).toBe("d\nnode_modules\n2");
});

test("adds to a folder, leaves what is there as it is, and can be run again", async () => {
  const box = browsing();
  box.sh(
    'ln -s x lib/link; mkdir -p "$ROOT/out/lib"; echo mine >"$ROOT/out/lib/mine"; chmod 701 "$ROOT/out" "$ROOT/out/lib"',
  );
  await box.keep();
  expect(await extract(box, ["lib", "*.txt", "!notes.txt", "typo"])).toMatchObject({
    files: 3,
    existing: 0,
    notices: [{ code: "no-match" }],
  });
  expect(await extract(box, ["lib"])).toMatchObject({ files: 0, existing: 2 });
  expect(await extract(box, ["."])).toMatchObject({ files: 2, existing: 3 });
  expect(listing(box)).toEqual([".gitignore", "app.txt", "lib", "lib/code.js", "lib/link", "lib/mine", "notes.txt"]);
  expect(box.sh('stat -c %a "$ROOT/out" "$ROOT/out/lib"')).toBe("701\n701");
});

test.each([
  ["a file of the same size", "echo APP >app.txt"],
  ["a folder for a file", "mkdir app.txt"],
  ["a file for a folder", "touch lib"],
  ["a link to a folder", "mkdir ../elsewhere; ln -s ../elsewhere lib"],
  ["a dangling link", "ln -s ../elsewhere app.txt"],
])("writes nothing if %s is in the way", async (_, obstacle) => {
  const box = browsing();
  await box.keep();
  box.sh(`mkdir "$ROOT/out"; cd "$ROOT/out"; ${obstacle}`);
  const state = () => box.sh("find out elsewhere -printf '%p %T@ %s\\n' 2>&1 || true", box.root);
  const before = state();
  await expect(extract(box, ["*"])).rejects.toMatchObject({ code: "PATH_TAKEN" });
  expect(state()).toBe(before);
});

test("a file that appears meanwhile stays", async () => {
  const box = browsing();
  await box.keep();
  const onProgress = () => writeFileSync(`${box.root}/out/app.txt`, "mine");
  await expect(extract(box, ["app.txt"], { onProgress })).rejects.toMatchObject({
    message: expect.stringContaining("appeared"),
  });
  expect(box.sh('cd "$ROOT/out"; ls -A; cat app.txt')).toBe("app.txt\nmine");
});

test("each root of several gets a folder, and .git comes only when named", async () => {
  const box = browsing();
  const clone = `${box.root}/clone`;
  box.sh(`git clone -q "$REPO" ${clone}`);
  await box.keep({ extraPaths: [clone] });
  await extract(box, ["app.txt", "HEAD"]);
  expect(listing(box)).toEqual(["clone", "clone/app.txt", "task", "task/app.txt"]);
  await extract(box, [`${clone}/.git/HEAD`], { to: `${box.root}/git` });
  expect(listing(box, "git")).toEqual(["clone", "clone/.git", "clone/.git/HEAD"]);
});

test("bad input and damage leave nothing behind", async () => {
  const box = browsing();
  box.sh('mess; head -c 9M /dev/urandom >middle; touch "$ROOT/file"');
  await box.keep({ exclude: [".env"] });
  await expect(extract(box, [".env"])).rejects.toMatchObject({ code: "NO_SUCH_FILE", notices: [{ code: "excluded" }] });
  await expect(extract(box, ["../*"])).rejects.toMatchObject({ code: "NO_SUCH_FILE" });
  for (const patterns of [[], [""], "app.txt"])
    await expect(extract(box, patterns)).rejects.toMatchObject({ code: "USAGE" });
  await expect(extract(box, ["*"], { to: `${box.store}/x` })).rejects.toMatchObject({ code: "STORE_INSIDE" });
  await expect(extract(box, ["*"], { to: `${box.root}/file` })).rejects.toMatchObject({ code: "PATH_TAKEN" });
  expect(box.alone("extract", "w", "*").status).toBe(2);
  damage(box.snapshots()[0]);
  await expect(extract(box, ["*"], { to: `${box.root}/out/deep` })).rejects.toMatchObject({ code: "DAMAGED" });
  expect(existsSync(`${box.root}/out`)).toBe(false);
  expect((await extract(box, ["app.txt"])).files).toBe(1);
});

test.each([
  ["climbs out", [{ path: "files/../../planted", type: "file", content: "x" }]],
  [
    "passes through a link",
    [
      { path: "files/link", type: "symlink", target: "../../.." },
      { path: "files/link/planted", type: "file", content: "x" },
    ],
  ],
])("refuses a snapshot with an entry that %s", async (_, entries) => {
  const box = browsing();
  await box.keep();
  const workspace = `${box.root}/made.age`;
  const plain = write({ manifest: manifestFor(box.ws), entries: [{ path: "files", type: "folder" }, ...entries] });
  writeFileSync(workspace, await encrypt(plain, box.identity));
  const refusal = { code: "DAMAGED", message: expect.stringContaining("leads outside") };
  await expect(extract(box, ["planted", "link"], { workspace })).rejects.toMatchObject(refusal);
  expect(box.sh('find "$ROOT" -name planted -o -name out')).toBe("");
});

test("says which attributes could not be set", async () => {
  const box = browsing();
  await box.keep();
  const workspace = `${box.root}/made.age`;
  const file = { path: "files/f", type: "file", content: "x", xattrs: [[`unknown.${"n".repeat(300)}`, "eA=="]] };
  const plain = write({ manifest: manifestFor(box.ws), entries: [{ path: "files", type: "folder" }, file] });
  writeFileSync(workspace, await encrypt(plain, box.identity));
  const { notices } = await extract(box, ["f"], { workspace });
  expect(notices.at(-1)).toMatchObject({ message: expect.stringContaining("Extended attributes"), paths: ["f"] });
});
