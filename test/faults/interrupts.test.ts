// Ctrl-C before the first deletion takes everything back. After it, the operation finishes.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { findLitter } from "./litter.js";
import { BEFORE_REMOVAL, command, OF_RESTORE, signalAt, stage } from "./stage.js";

function stoppedAt({ at }, moment, action, options) {
  const stop = new AbortController();
  return at(moment, action, { ...options, signal: stop.signal }, () => stop.abort());
}

test.each(BEFORE_REMOVAL)("an archive that is stopped at %s leaves the checkout as it was", async (moment) => {
  const box = stage();
  const work = fingerprint(box.ws);
  await expect(stoppedAt(box, moment, "archive", { path: box.ws })).rejects.toMatchObject({ code: "ABORTED" });
  box.expectWhole(work);
});

test("an archive that is stopped during removal finishes", async () => {
  const box = stage();
  const work = fingerprint(box.ws);
  expect(await stoppedAt(box, "remove", "archive", { path: box.ws })).toMatchObject({ status: "archived" });
  expect([existsSync(box.ws), findLitter(box)]).toEqual([false, []]);
  await box.archiver.unarchive({ workspace: box.ws });
  box.expectWhole(work);
});

test.each(OF_RESTORE)("a restore that is stopped at %s leaves nothing, unless it is all but done", async (moment) => {
  const box = stage();
  const work = fingerprint(box.ws);
  await box.archiver.archive({ path: box.ws });
  const restoring = stoppedAt(box, moment, "unarchive", { workspace: box.ws });
  if (moment !== "place") {
    await expect(restoring).rejects.toMatchObject({ code: "ABORTED" });
    expect([existsSync(box.ws), findLitter(box)]).toEqual([false, []]);
  }
  const { status } = await (moment === "place" ? restoring : box.archiver.unarchive({ workspace: box.ws }));
  expect(status).toBe("restored");
  box.expectWhole(work);
});

test.each([
  ["SIGINT", "the capture", "openSync", /\.partial$/, 130],
  ["SIGTERM", "the fence", "renameSync", /\/trees\/task$/, 130],
  ["SIGHUP", "the first read", "openSync", /\/plan\.md$/, 130],
  ["SIGINT", "removal", "unlinkSync", /\/\.ws-archive-/, 0],
])("%s to ws-archive at %s", async (signal, _, call, pattern, status) => {
  const box = stage();
  const work = fingerprint(box.ws);
  expect(await command(box, "ws-archive", [box.ws], signalAt(box, signal, call, pattern))).toMatchObject({ status });
  expect([existsSync(box.ws), findLitter(box)]).toEqual([status !== 0, []]);
  if (status === 0) await box.archiver.unarchive({ workspace: box.ws });
  box.expectWhole(work);
});

test("SIGINT to ws-unarchive leaves nothing", async () => {
  const box = stage();
  await box.archiver.archive({ path: box.ws });
  const { status } = await command(box, "ws-unarchive", [box.ws], signalAt(box, "SIGINT", "openSync", /\.ws-restore-/));
  expect([status, existsSync(box.ws), findLitter(box)]).toEqual([130, false, []]);
});

test("what a killed --partial has decrypted goes with the next run", async () => {
  const box = stage();
  await box.archiver.archive({ path: box.ws });
  const killer = signalAt(box, "SIGKILL", "openSync", /\.ws-restore-.*plan\.md/);
  const { status } = await command(box, "ws-unarchive", [box.ws, "--partial", "--to", "new/place"], killer);
  expect([status, existsSync(join(box.root, "new"))]).toEqual(["SIGKILL", true]);
  await box.archiver.doctor({ fix: true });
  expect([existsSync(join(box.root, "new")), findLitter(box)]).toEqual([false, []]);
});
