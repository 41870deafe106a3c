// Something writes while a workspace is archived. The write ends up in the snapshot, or stays on disk.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs, { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { lacks } from "../support/programs.js";
import { findLitter } from "./litter.js";
import { BEFORE_REMOVAL, OF_RESTORE, stage, waitUntil } from "./stage.js";

/** Each leaves the word `fresh` in its file. */
const WRITES = {
  "an append": ["plan.md", "echo fresh >>plan.md"],
  "a new file": ["lib/new.txt", "echo fresh >lib/new.txt"],
  "a rewrite that keeps size and mtime": [
    "notes.txt",
    'touch -r notes.txt "$ROOT/time"; echo fresh 1<>notes.txt; touch -r "$ROOT/time" notes.txt',
  ],
  "a save by rename": ["notes.txt", "echo fresh >notes.new; touch -r notes.txt notes.new; mv notes.new notes.txt"],
};

/** Starts a program that the test ends. */
function start(program, args, cwd) {
  const child = spawn(program, args, { cwd, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

async function finish(child, input) {
  child.stdin.end(input);
  expect(await once(child, "exit")).toEqual([0, null]);
}

const read = (...path) => readFileSync(join(...path), "utf8");

describe.each(Object.entries(WRITES))("%s", (_, [file, script]) => {
  test.each(["capture", "verify", "recheck"])("at %s is in the snapshot", async (moment) => {
    const { archiver, at, place, sh, ws, snapshots } = stage();
    const result = await at(moment, "archive", { path: ws }, () => sh(script, place()));
    expect(result).toMatchObject({ status: "archived", leftovers: [] });
    expect(snapshots()).toHaveLength(1);
    await archiver.unarchive({ workspace: ws });
    expect(read(ws, file)).toContain("fresh");
  });

  test("during removal stays on disk, and is reported", async () => {
    const { at, place, sh, ws } = stage();
    const { leftovers } = await at("remove", "archive", { path: ws }, () => sh(script, place()));
    expect(leftovers).toEqual([join(place(), file)]);
    expect(read(leftovers[0])).toContain("fresh");
  });
});

test("a writer that never stops gets a refusal, and keeps every line", async () => {
  const { during, expectWhole, sh, ws, snapshots } = stage();
  let work = {};
  const archiving = during("archive", { path: ws }, (moment) => {
    if (moment !== "verify") return;
    sh("echo line >>server.log");
    work = fingerprint(ws);
  });
  await expect(archiving).rejects.toMatchObject({ code: "ACTIVE" });
  expect(read(ws, "server.log")).toBe("line\n".repeat(3));
  expectWhole(work);
  expect(snapshots()).toEqual([]);
});

describe.skipIf(lacks("python3"))("a memory-mapped file", () => {
  /** Maps plan.md, keeps no descriptor, and writes one byte each time that a file ROOT/go-N appears. */
  const MAPPER = `
import mmap, os, sys, time
with open("plan.md", "r+b") as file: memory = mmap.mmap(file.fileno(), 0)
os.closerange(3, 64)
for step in (0, 1):
    while not os.path.exists(f"{sys.argv[1]}/go-{step}"): time.sleep(0.005)
    memory[step] = ord("X")
    if step == 1: os._exit(0)
    open(f"{sys.argv[1]}/written", "w").close()
`;
  function map({ root, place }) {
    const child = start("python3", ["-c", MAPPER, root], place());
    writeFileSync(join(root, "go-0"), "");
    waitUntil(() => existsSync(join(root, "written")));
    return function writeAgainAndExit() {
      writeFileSync(join(root, "go-1"), "");
      waitUntil(() => read(`/proc/${child.pid}/stat`).includes(") Z "));
    };
  }

  test.each(["scan", "recheck"])("that is mapped at %s and stays so gets a refusal", async (moment) => {
    const box = stage();
    const archiving = box.at(moment, "archive", { path: box.ws }, () => map(box));
    await expect(archiving).rejects.toMatchObject({ code: "OPEN_FOR_WRITING", paths: [join(box.ws, "plan.md")] });
    expect(read(box.ws, "plan.md")).toBe("X plan\n");
    expect(findLitter(box)).toEqual([]);
  });

  // The page is dirty already, so the second write changes none of the file's times.
  test.skipIf(process.platform !== "linux")("whose writer comes and goes unseen is in the snapshot", async () => {
    const box = stage();
    const exits = [];
    const { readdirSync } = fs;
    const blind = vi
      .spyOn(fs, "readdirSync")
      .mockImplementation((path, ...options) =>
        path === "/proc" ? [`${process.pid}`] : readdirSync(path, ...options),
      );
    onTestFinished(() => blind.mockRestore());
    await box.during("archive", { path: box.ws }, (moment) => {
      if (moment === "scan" && !existsSync(join(box.root, "written"))) exits.push(map(box));
      if (moment === "verify") exits.pop()?.();
    });
    await box.archiver.unarchive({ workspace: box.ws });
    expect(read(box.ws, "plan.md")).toBe("XXplan\n");
  });
});

describe.skipIf(lacks("sqlite3"))("a SQLite database", () => {
  const CREATE = "sqlite3 app.db 'pragma journal_mode=wal; create table t(n); insert into t values (1)'";
  const CHECK = "sqlite3 app.db 'pragma integrity_check; select group_concat(n) from t'";

  test("in use gets a refusal, and its transaction commits", async () => {
    const { archiver, sh, ws } = stage();
    sh(CREATE);
    const client = start("sqlite3", ["app.db"], ws);
    client.stdin.write("begin; insert into t values (2); select 'ready';\n");
    await once(client.stdout, "data");
    await expect(archiver.archive({ path: ws })).rejects.toMatchObject({
      code: "OPEN_FOR_WRITING",
      message: expect.stringContaining(`${client.pid}`),
    });
    await finish(client, "commit;\n");
    expect(sh(CHECK)).toBe("ok\n1,2");
  });

  test.each(["capture", "recheck"])("that gets a row at %s has it after the restore", async (moment) => {
    const { archiver, at, place, sh, ws } = stage();
    sh(CREATE);
    await at(moment, "archive", { path: ws }, () => sh("sqlite3 app.db 'insert into t values (2)'", place()));
    await archiver.unarchive({ workspace: ws });
    expect(sh(CHECK)).toBe("ok\n1,2");
  });
});

describe("git", () => {
  const COLLECT = 'cd "$REPO"; git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now';

  test.each(BEFORE_REMOVAL)("a commit at %s is in the snapshot", async (moment) => {
    const { archiver, at, place, sh, ws } = stage();
    await at(moment, "archive", { path: ws }, () => sh("git commit -qm late", place()));
    sh(`git -C "$REPO" branch -qD task; ${COLLECT}`);
    await archiver.unarchive({ workspace: ws });
    expect(sh("git log -1 --format=%s; git show HEAD:app.txt")).toBe("late\napp\nstaged line");
  });

  test("a command that holds the index gets a refusal, and finishes", async () => {
    const { archiver, repo, sh, ws } = stage();
    const adding = start("git", ["update-index", "--add", "--stdin"], ws);
    waitUntil(() => existsSync(join(repo, ".git/worktrees/task/index.lock")));
    await expect(archiver.archive({ path: ws })).rejects.toMatchObject({ code: "OPEN_FOR_WRITING" });
    await finish(adding, "plan.md\n");
    expect(sh("git show :plan.md")).toBe("a plan");
  });

  test("so does a commit that waits at the editor, with its files closed", async () => {
    const { archiver, repo, sh, ws } = stage();
    const committing = start("env", ["GIT_EDITOR=read line; echo $line >", "git", "commit", "-qa"], ws);
    waitUntil(() => existsSync(join(repo, ".git/worktrees/task/COMMIT_EDITMSG")));
    await expect(archiver.archive({ path: ws })).rejects.toMatchObject({ code: "IN_USE" });
    await finish(committing, "typed\n");
    expect(sh("git log -1 --format=%s")).toBe("typed");
  });

  test("a change to the private directory that keeps a file's size is in the snapshot", async () => {
    const { archiver, at, repo, sh, ws } = stage();
    const file = join(repo, ".git/worktrees/task/MERGE_MSG");
    writeFileSync(file, "stale");
    await at("recheck", "archive", { path: ws }, () => sh(`printf fresh >new; mv new "${file}"`));
    await archiver.unarchive({ workspace: ws });
    expect(read(file)).toBe("fresh");
  });

  test("a blob that is staged after the index was read, at the same size of index, is in the snapshot", async () => {
    const { archiver, at, sh, ws } = stage();
    await at("capture", "archive", { path: ws }, () => sh("git add app.txt"));
    sh(COLLECT);
    await archiver.unarchive({ workspace: ws });
    expect(sh("git show :app.txt")).toBe("app\nstaged line\nunstaged line");
  });

  test("gc and worktree prune at every moment of an archive and a restore take nothing", async () => {
    const { during, expectWhole, root, sh, ws } = stage();
    sh("git commit -qm work; echo again >>app.txt; git add app.txt");
    const work = fingerprint(ws);
    const moments = new Set();
    function collect(moment) {
      moments.add(moment);
      sh('cd "$REPO"; git worktree prune; git gc -q --prune=now', root);
    }
    await during("archive", { path: ws }, collect);
    sh('git -C "$REPO" branch -qD task');
    await during("unarchive", { workspace: ws }, collect);
    expect(moments).toEqual(new Set([...BEFORE_REMOVAL, "remove", ...OF_RESTORE]));
    expectWhole(work);
  });
});

describe("a watcher that makes the folder again", () => {
  function watch(ws) {
    mkdirSync(ws, { recursive: true });
    writeFileSync(join(ws, "cache"), "new");
  }

  test.each([
    ["recheck", "true", "a plan\n"],
    ["recheck", "echo fresh >>plan.md", "a plan\nfresh\n"],
    ["remove", "true", "a plan\n"],
  ])("at %s, beside `%s` behind the fence, keeps its file", async (moment, script, plan) => {
    const box = stage();
    const { archiver, at, place, sh, ws } = box;
    const result = await at(moment, "archive", { path: ws }, () => {
      sh(script, place());
      watch(ws);
    });
    expect(result).toMatchObject({ status: "archived", leftovers: [] });
    await expect(archiver.unarchive({ workspace: ws })).rejects.toMatchObject({ code: "PATH_TAKEN" });
    expect(sh("ls -A; cat cache")).toBe("cache\nnew");
    rmSync(ws, { recursive: true });
    await archiver.unarchive({ workspace: ws });
    expect(read(ws, "plan.md")).toBe(plan);
    expect(findLitter(box)).toEqual([]);
  });

  test("beside a writer that never stops leaves the work whole, and says where", async () => {
    const box = stage();
    const { archiver, during, place, sh, ws } = box;
    let lines = 0;
    const error = await during("archive", { path: ws }, (moment) => {
      if (moment === "verify") sh(`echo ${++lines} >>server.log`, place());
      if (moment === "recheck") watch(ws);
    }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "INTERRUPTED", paths: [place()] });
    sh('git -C "$REPO" worktree prune');
    rmSync(ws, { recursive: true });
    // The checkout is put back, and is newer than any snapshot.
    const { notices } = await archiver.unarchive({ workspace: ws, acceptChanged: true });
    expect(notices.map(({ code }) => code)).toEqual(["recovered", "checkout-changed"]);
    expect(read(ws, "server.log")).toBe("1\n2\n3\n");
    expect(sh("git show :app.txt")).toBe("app\nstaged line");
    expect(findLitter(box)).toEqual([]);
  });

  test.each(OF_RESTORE)("at %s of a restore is not overwritten", async (moment) => {
    const box = stage();
    await box.archiver.archive({ path: box.ws });
    const restoring = box.at(moment, "unarchive", { workspace: box.ws }, () => watch(box.ws));
    await expect(restoring).rejects.toMatchObject({ code: "PATH_TAKEN" });
    expect(box.sh("ls -A; cat cache")).toBe("cache\nnew");
    expect(findLitter(box)).toEqual([]);
  });
});
