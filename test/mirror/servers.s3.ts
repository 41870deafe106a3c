// Ways in which real servers differ from the test server, acted by the relay in front of it.
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { codesOf, DEPENDENCIES, failure, flipped, isDownload, mirrored, relay, storedFiles } from "./support.js";

const isCompletion = ({ method, url }) => method === "POST" && url.includes("uploadId=");

async function archived() {
  const box = mirrored();
  box.sh(`mess; ${DEPENDENCIES}`);
  const before = fingerprint(box.ws);
  await box.here.archive({ path: box.ws, workspaceId: "w" });
  await box.here.exportKey({ to: join(box.root, "backup.txt") });
  async function expectRestore() {
    await box.machine("restorer").unarchive({ workspace: "w", remote: box.url });
    expect(fingerprint(box.ws)).toEqual(before);
  }
  return { ...box, remote: box.url, expectRestore };
}

test("a server that takes no checksum but Content-MD5, as is reported of R2 and Google's storage", async () => {
  const { here, remote, expectRestore } = await archived();
  const log = await relay(({ headers, body, method }) => {
    const hasOther = Object.keys(headers).some((name) => /^x-amz-(sdk-checksum|checksum|trailer)/.test(name));
    return hasOther || (method === "POST" && body.includes("Checksum")) ? [400, "InvalidRequest"] : undefined;
  });
  await here.push({ remote });
  const puts = log.filter(({ method }) => method === "PUT");
  expect(puts.map(({ headers }) => headers["content-md5"]?.length)).toEqual([24, 24, 24, 24]);
  await expectRestore();
});

test("an object in cold storage is named, and stops nothing else", async () => {
  const { here, remote, machine, sh, root, expectRestore } = await archived();
  sh('git -C "$REPO" worktree add -q -b cold "$ROOT/cold"');
  await here.archive({ path: join(root, "cold"), workspaceId: "cold" });
  await here.push({ remote });
  let isCold = true;
  const log = await relay((request) =>
    isCold && isDownload(request) && request.url.includes("/cold/") ? [403, "InvalidObjectState"] : undefined,
  );
  const cold = { code: "REMOTE_COLD", message: expect.stringMatching(/workspaces\/cold\/0001.* is in a cold storage/) };

  const there = machine("there");
  const listed = await there.listRemote({ remote });
  expect(listed.workspaces.map(({ id, snapshots }) => [id, snapshots[0].branch])).toEqual([
    ["w", "task"],
    ["cold", undefined],
  ]);
  expect(listed.notices).toMatchObject([{ message: expect.stringContaining("cold storage") }]);
  const error = await failure(there.pull({ remote }));
  expect(error).toMatchObject({ ...cold, hint: expect.stringContaining("restore-object") });
  expect([codesOf(error), storedFiles(there).length]).toEqual([["partly-done"], 2]);

  expect(await failure(here.push({ remote, offload: true }))).toMatchObject(cold);
  expect(storedFiles(here)).toEqual([expect.stringContaining("workspaces/cold/")]);
  expect(log.filter(({ method }) => method === "PUT")).toEqual([]);
  await expectRestore();
  isCold = false;
  expect((await there.pull({ remote })).status).toBe("pulled");
});

test("a lost reply to the end of an upload is no failure, but only if the object is right", async () => {
  const { here, remote, bucket, expectRestore } = await archived();
  let completions = 0;
  await relay((request) => {
    if (!isCompletion(request)) return undefined;
    return completions++ === 0 ? "lose" : [404, "NoSuchUpload"];
  });
  expect(await here.push({ remote })).toMatchObject({ status: "pushed", uploadedLayers: 1 });
  expect(completions).toBe(2);
  await expectRestore();

  const [layer] = await bucket.names();
  await bucket.put(layer, flipped(await bucket.get(layer), 9_000_000));
  expect((await failure(here.push({ remote, verify: true }))).message).toContain("NoSuchUpload");
});
