// Disks that really fill up: a small tmpfs in a mount namespace of the test's own.
import { spawnSync } from "node:child_process";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { PROJECT } from "../support/sandbox.js";
import { findLitter } from "./litter.js";
import { stage } from "./stage.js";

const mayMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "none", process.env.HOME]).status === 0;

/** Runs a script with a tmpfs at $DISK, and gives its lines. `try` runs a command and prints its error code, or `done`. */
function withDisk({ env, root }, disk, options, script) {
  const prelude = `
set -eu; mkdir -p "$DISK"; mount -t tmpfs -o mode=700,${options} none "$DISK"
try() {
  name=$1; shift
  if "$NODE" "$PROJECT/bin/$name.cjs" "$@" --json >said.json 2>said; then echo done
  else grep -o '"code": "[A-Z_]*"' said.json | cut -d '"' -f 4; fi
}
`;
  const all = { cwd: root, encoding: "utf8", env: { ...env, PROJECT, DISK: disk, NODE: process.execPath } };
  const { status, stdout, stderr } = spawnSync("unshare", ["-rm", "bash", "-c", prelude + script], all);
  expect(status, stdout + stderr).toBe(0);
  return stdout.trim().split("\n");
}

/** A checkout on a disk is never removed for a store in memory. */
function stageInMemory() {
  vi.stubEnv("TMPDIR", "/dev/shm");
  onTestFinished(() => vi.unstubAllEnvs());
  return stage();
}

describe.skipIf(!mayMount)("where a tmpfs may be mounted", () => {
  test("an archive into a store that is too small says what it needs, and leaves nothing", () => {
    const box = stageInMemory();
    box.sh("head -c 6000000 /dev/urandom >large");
    const work = fingerprint(box.ws);
    const lines = withDisk(box, box.store, "size=1m", 'try ws-archive "$WS"; find "$DISK" -type f -printf "%P\\n"');
    expect(lines).toEqual(["NO_SPACE", "log.jsonl"]);
    expect(box.sh('cat "$ROOT/said"')).toMatch(/needs up to 7\.1 MB.*\n.*--store.*--exclude.*prune/);
    box.expectWhole(work);
  });

  test("with each further page of room, an archive fails safely until it goes through", () => {
    const box = stageInMemory();
    box.sh("rm -r .xum");
    const work = fingerprint(box.ws);
    const script = `
for pages in $(seq 40); do
  mount -o remount,size=$((pages * 4))k "$DISK"
  outcome=$(try ws-archive "$WS"); echo "$outcome"
  if [[ $outcome == done ]]; then break; fi
  [[ -f $WS/plan.md || $outcome == INTERRUPTED ]]
done
mount -o remount,size=1m "$DISK"; try ws-unarchive "$WS"; cp -a "$DISK" copy`;
    const lines = withDisk(box, box.store, "size=4k", script);
    expect(lines.join(" ")).toMatch(/^(NO_SPACE ){2,}((INTERRUPTED|NO_SPACE) )*done done$/);
    expect(fingerprint(box.ws)).toEqual(work);
    // A ref's name says which store made it, so a copy of the store owns none.
    const litter = findLitter({ ...box, store: `${box.root}/copy` });
    expect(litter).toEqual([expect.stringMatching(/^refs\/ws-archive\//)]);
  });

  test.each([
    ["says so before it starts, if its bytes cannot fit", "size=32k", "NO_ROOM"],
    ["leaves nothing, if inodes run out on the way", "size=1m,nr_inodes=8", "NO_SPACE"],
  ])("a restore %s", async (_, options, code) => {
    const box = stage();
    const work = fingerprint(box.ws);
    await box.archiver.archive({ path: box.ws });
    expect(withDisk(box, `${box.root}/trees`, options, 'try ws-unarchive "$WS"; ls -A "$DISK"')).toEqual([code]);
    expect(findLitter(box)).toEqual([]);
    await box.archiver.unarchive({ workspace: box.ws });
    box.expectWhole(work);
  });
});
