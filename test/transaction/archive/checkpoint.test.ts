import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { archiverOf, failureOf, litter, noticeOf, plainBox } from "../../support/library.js";
import { sandbox } from "../../support/sandbox.js";

/** A checkpoint during which `act` runs after each walk, before anything is read. It is told which attempt it is. */
function checkpoint(box, act, options = {}) {
  let attempt = 0;
  let last = "";
  function onProgress({ phase }) {
    if (phase === "capture" && last !== phase) act(++attempt);
    last = phase;
  }
  return archiverOf(box).archive({ path: box.ws, workspaceId: "w", keep: true, plain: true, onProgress, ...options });
}

const saved = async (box, file) => Buffer.from((await archiverOf(box).cat({ workspace: "w", file })).content);

async function restoredCopy(box) {
  const to = join(box.root, "copy");
  await archiverOf(box).unarchive({ workspace: "w", to });
  return to;
}

describe("what changes while a checkpoint is taken", () => {
  test("files that grew, shrank or were replaced are read again, in one attempt", async () => {
    const box = plainBox({ grows: "old", shrinks: "a long old text", replaced: "old", empties: "old", rests: "same" });
    const write = (name, text) => fs.writeFileSync(join(box.ws, name), text);
    const result = await checkpoint(box, (attempt) => {
      expect(attempt).toBe(1);
      write("grows", "the new and longer text");
      write("shrinks", "short");
      write("empties", "");
      write("next", "new");
      fs.renameSync(join(box.ws, "next"), join(box.ws, "replaced"));
    });
    expect(noticeOf(result, "restless").paths.sort()).toEqual(["empties", "grows", "replaced", "shrinks"]);
    const copy = await restoredCopy(box);
    for (const name of fs.readdirSync(box.ws)) {
      expect(fingerprint(copy).files[`./${name}`]).toEqual(fingerprint(box.ws).files[`./${name}`]);
    }
    expect((await archiverOf(box).verify()).status).toBe("intact");
  });

  test("a file that was moved meanwhile is saved under its new name", async () => {
    const box = plainBox({ "a/thesis": "the only copy", "b/other": "" });
    const move = () => fs.renameSync(join(box.ws, "a/thesis"), join(box.ws, "b/thesis"));
    const result = await checkpoint(box, (attempt) => attempt === 1 && move());
    expect(noticeOf(result, "restless")).toBeUndefined();
    expect(fingerprint(await restoredCopy(box)).files).toEqual(fingerprint(box.ws).files);
  });

  test("temporary files that come and go in every attempt are named, and the rest is saved", async () => {
    const box = plainBox({ "tmp/0": "scratch", plan: "keep me" });
    const result = await checkpoint(box, (n) => fs.renameSync(join(box.ws, `tmp/${n - 1}`), join(box.ws, `tmp/${n}`)));
    expect(noticeOf(result, "restless").paths).toEqual(["tmp/2"]);
    const copy = await restoredCopy(box);
    expect([fs.readFileSync(join(copy, "plan"), "utf8"), fs.readdirSync(join(copy, "tmp"))]).toEqual(["keep me", []]);
  });

  test("a large file that is cut shorter in every attempt is saved as the last one found it", async () => {
    const box = plainBox({ dump: Buffer.alloc(9 << 20, "data") });
    const result = await checkpoint(box, (attempt) => fs.truncateSync(join(box.ws, "dump"), (9 - attempt) << 20));
    expect(noticeOf(result, "restless").paths).toEqual(["dump"]);
    expect((await saved(box, "dump")).equals(Buffer.alloc(6 << 20, "data"))).toBe(true);
  });

  test("a log that a process keeps writing is saved up to some line, and named", async () => {
    const box = plainBox({ "server.log": "" });
    const writer = spawn("sh", ["-c", "exec 3>>server.log; while read line; do echo $line >&3; echo; done"], {
      cwd: box.ws,
    });
    onTestFinished(() => void writer.kill());
    writer.stdin.write("first\n");
    await once(writer.stdout, "data");
    const result = await checkpoint(box, () => fs.appendFileSync(join(box.ws, "server.log"), "second\n"));
    expect(noticeOf(result, "restless").paths).toEqual(["server.log"]);
    expect(String(await saved(box, "server.log"))).toBe("first\nsecond\n");
  });

  test("a tracked file that is edited meanwhile counts as changed, and a commit is saved whole", async () => {
    const box = sandbox();
    const scripts = ["echo edited >app.txt", "echo more >notes.txt; git commit -qm late notes.txt", ""];
    const { counts } = await checkpoint(box, (attempt) => box.sh(scripts[attempt - 1]));
    expect(counts).toMatchObject({ commits: 1, changed: 1 });
    expect(String(await saved(box, "app.txt"))).toBe("edited\n");
  });

  test.for(["a worktree", "a clone"])("%s whose git state never rests is refused as active", async (kind) => {
    const base = sandbox();
    const box = kind === "a clone" ? { ...base, ws: join(base.root, "clone") } : base;
    if (kind === "a clone") base.sh('git clone -q "$REMOTE" "$ROOT/clone"');
    const error = await failureOf(checkpoint(box, () => base.sh("git commit -q --allow-empty -m again", box.ws)));
    expect([error.code, box.snapshots(), litter(box)]).toEqual(["ACTIVE", [], []]);
  });
});

test("--if-changed takes a snapshot for every kind of change, and for nothing else", async () => {
  const box = sandbox();
  box.sh("mess; ln -s app.txt link; echo a >a.log");
  const archiver = archiverOf(box);
  const options = { path: box.ws, keep: true, ifChanged: true, exclude: ["*.log"] };
  let last = await archiver.archive(options);
  for (const [script, status] of [
    ["git update-index --index-version 4; touch lib/t; rm lib/t", "unchanged"],
    ["echo b >>a.log; echo c >c.log", "unchanged"],
    ["cp -p .env old; echo PASSWORD=SWORDFISH >.env; touch -r old .env; rm old", "captured"],
    ["git add app.txt", "captured"],
    ["git update-index --skip-worktree notes.txt", "captured"],
    ["chmod +x plan.md", "captured"],
    ["mkdir empty", "captured"],
    ["git config branch.task.description mine", "captured"],
  ]) {
    box.sh(script);
    const result = await archiver.archive(options);
    expect([script, result.status, result.snapshotId === last.snapshotId]).toEqual([
      script,
      status,
      status === "unchanged",
    ]);
    last = result;
  }
  fs.truncateSync(last.file, 300);
  expect((await archiver.archive(options)).status).toBe("captured");
  expect((await archiver.archive({ ...options, exclude: [] })).status).toBe("captured");
});
