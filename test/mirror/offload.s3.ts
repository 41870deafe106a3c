import { copyFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createArchiver } from "../../src/index.js";
import { generateKey } from "../../src/keys/age.js";
import { writeJournal } from "../../src/store/journal.js";
import { fingerprint } from "../support/fingerprint.js";
import { codesOf, DEPENDENCIES, failure, mirrored, relay, storedFiles } from "./support.js";

async function offloaded(script = "mess") {
  const box = mirrored();
  box.sh(script);
  const before = fingerprint(box.ws);
  const { snapshotId } = await box.here.archive({ path: box.ws, workspaceId: "w" });
  await box.here.exportKey({ to: join(box.root, "backup.txt") });
  const result = await box.here.push({ remote: box.url, offload: true });
  const marker = join(box.store, "workspaces/w", `${snapshotId}.offloaded`);
  return { ...box, remote: box.url, before, snapshotId, result, marker };
}

async function newKey(root, name) {
  const { secret, recipient } = await generateKey();
  writeFileSync(join(root, name), `${secret}\n`, { mode: 0o600 });
  return { identity: join(root, name), recipient };
}

test("an offloaded workspace lists with no network, and an agent's unarchive fetches it", async () => {
  const { here, ws, before, result, remote, run, marker } = await offloaded(`mess; ${DEPENDENCIES}`);
  expect(result).toMatchObject({ freedBytes: result.uploadedBytes, snapshots: [{ offloaded: true }] });
  expect(storedFiles(here)).toEqual([]);
  const log = await relay();
  expect((await here.list()).workspaces).toMatchObject([
    { id: "w", state: "archived", path: ws, snapshots: [{ branch: "task", offloadedTo: remote }] },
  ]);
  expect(run("ws-archive", ["list"]).stdout).toContain("offloaded");
  expect((await here.archive({ path: ws })).status).toBe("already-archived");
  expect(await here.verify()).toMatchObject({ status: "intact", notices: [{ code: "offloaded-unverified" }] });
  expect(await here.find({ pattern: "plan.md" })).toMatchObject({
    searched: 0,
    notices: [{ code: "offloaded-not-read" }],
  });
  expect((await here.doctor({ fix: true })).checks.filter(({ status }) => status === "problem")).toEqual([]);
  expect(log).toEqual([]);

  expect(codesOf(await here.unarchive({ workspace: "w", origin: "agent" }))).toContain("fetched");
  expect(fingerprint(ws)).toEqual(before);
  expect(existsSync(marker)).toBe(false);
  await here.push({ remote, offload: true });
  // That the checkout is this snapshot is shown by comparing the two.
  const again = await here.unarchive({ workspace: "w" });
  expect([again.status, codesOf(again)]).toEqual(["already-restored", ["fetched"]]);
});

test("whatever names an offloaded workspace fetches it", async () => {
  const { here, run, remote } = await offloaded();
  expect(run("ws-archive", ["cat", "w", "plan.md"]).stdout).toBe("a plan\n");
  await here.push({ remote, offload: true });
  for (const call of [here.verify, here.find]) {
    expect(codesOf(await call({ workspace: "w", pattern: "*" }))).toContain("fetched");
    await here.push({ remote, offload: true });
  }
  expect((await here.pull({ remote })).snapshots).toMatchObject([{ downloaded: true }]);
  expect((await here.list()).workspaces[0].snapshots).toMatchObject([{ fate: "removed", offloadedTo: undefined }]);
});

test("it outlasts a lost record, keeps its number, its ref and its claim on the key", async () => {
  const { here, ws, sh, store, identity, root, before } = await offloaded();
  const other = { path: join(root, "other"), plain: true, workspaceId: "w", keep: true };
  sh("mkdir other");
  await here.prune({ keepLast: 0 });
  rmSync(join(store, "records/w.json"));
  await here.prune({ keepLast: 0 });
  expect(sh('git -C "$REPO" for-each-ref refs/ws-archive')).not.toBe("");
  rmSync(identity);
  expect((await failure(here.archive(other))).code).toBe("KEY_MISSING");
  copyFileSync(join(root, "backup.txt"), identity);
  expect((await here.archive(other)).snapshotId).toMatch(/^0002-/);
  await here.unarchive({ workspace: ws });
  expect(fingerprint(ws)).toEqual(before);
});

test("with its marker damaged or its object gone, the error says what to do", async () => {
  const { here, marker, remote, bucket } = await offloaded();
  const [name] = await bucket.names();
  const bytes = await bucket.get(name);
  await bucket.delete(name);
  expect((await failure(here.unarchive({ workspace: "w" }))).message).toMatch(/was offloaded to .*, and is not there/);
  await bucket.put(name, bytes);
  writeFileSync(marker, "{");
  expect((await failure(here.unarchive({ workspace: "w" }))).hint).toContain("ws-archive pull w --remote");
  expect((await here.unarchive({ workspace: "w", remote })).status).toBe("restored");
});

test("a layer stays while a local snapshot needs it, and no longer", async () => {
  const { here, ws, sh, root, url: remote } = mirrored();
  sh(DEPENDENCIES);
  const before = fingerprint(ws);
  await here.archive({ path: ws, workspaceId: "a", keep: true });
  await here.archive({ path: ws, workspaceId: "b" });
  await here.exportKey({ to: join(root, "backup.txt") });
  await here.push({ remote, workspace: "a", offload: true });
  expect(storedFiles(here)).toEqual([expect.stringMatching(/^shared/), expect.stringMatching(/^workspaces\/b/)]);
  await here.forget({ workspace: "b" });
  expect(storedFiles(here)).toEqual([]);
  await here.unarchive({ workspace: "a" });
  expect(fingerprint(ws)).toEqual(before);
});

test("prune leaves an offloaded snapshot, and those that it would stand in for", async () => {
  const { here, ws, remote, snapshotId } = await offloaded();
  await here.unarchive({ workspace: "w" });
  const second = await here.archive({ path: ws });
  await here.push({ remote, offload: true });
  expect((await here.prune({ keepLast: 0 })).snapshots).toEqual([]);
  await here.show({ workspace: "w", snapshot: snapshotId });
  expect((await here.prune({ keepLast: 0 })).spared).toMatchObject([{ snapshotId, reason: "successor-unreadable" }]);
  await here.show({ workspace: "w", snapshot: second.snapshotId });
  expect((await here.prune({ keepLast: 0 })).snapshots).toMatchObject([{ snapshotId }]);
});

test("a capture that was offloaded can be released; one that is being released is not offloaded", async () => {
  const { here, ws, root, store, url: remote } = mirrored();
  const { snapshotId } = await here.capture({ path: ws, workspaceId: "w" });
  await here.exportKey({ to: join(root, "backup.txt") });
  await here.push({ remote, offload: true });
  expect(await here.release({ workspaceId: "w" })).toMatchObject({ status: "archived", snapshotId });
  const journal = { phase: "releasing", token: "00000000", workspaceId: "w", snapshotId, origin: "user", paths: [ws] };
  await writeJournal(store, journal);
  expect(codesOf(await here.push({ remote, offload: true }))).toEqual(["not-offloaded"]);
  expect(storedFiles(here)).toHaveLength(1);
});

test("forget and key rotate name the remote copies, and ask the remote nothing", async () => {
  const { here, remote, bucket, store } = await offloaded(DEPENDENCIES);
  const urls = (await bucket.names()).map((name) => remote + name);
  const named = ({ notices }) => notices.find(({ code }) => code === "remote-copies").paths.toSorted();
  const log = await relay();
  const rotated = await here.rotateKey();
  expect(named(rotated)).toEqual(urls);
  expect(rotated).toMatchObject({ status: "incomplete", unchanged: [{ code: "OFFLOADED" }] });
  expect(named(await here.forget({ workspace: "w" }))).toEqual(urls);
  expect(existsSync(join(store, "workspaces/w"))).toBe(false);
  expect(log).toEqual([]);
  expect(await bucket.names()).toHaveLength(2);
});

test("after a rotation a push adds objects, so that the old key and the new one alone each restore", async () => {
  const { here, ws, sh, root, identity, machine, url: remote, bucket } = mirrored();
  sh(DEPENDENCIES);
  const first = await here.archive({ path: ws, workspaceId: "w", keep: true });
  await here.push({ remote });
  copyFileSync(identity, join(root, "old.txt"));
  await here.rotateKey();
  writeFileSync(join(root, "new.txt"), /AGE-SECRET-KEY-\w+/.exec(readFileSync(identity, "utf8"))[0], { mode: 0o600 });
  await here.archive({ path: ws, workspaceId: "w" });
  await here.push({ remote });
  expect(await bucket.names()).toHaveLength(5);

  const old = machine("old", join(root, "old.txt"));
  expect((await old.pull({ remote })).snapshots).toMatchObject([{ snapshotId: first.snapshotId }]);
  expect((await failure(old.unarchive({ workspace: "w", remote }))).code).toBe("KEY_MISMATCH");
  expect((await old.push({ remote })).status).toBe("up-to-date");
  expect((await machine("new", join(root, "new.txt")).pull({ remote })).snapshots).toHaveLength(2);
});

test("a layer that was offloaded during a change of keys is not used for new snapshots", async () => {
  const { here, ws, root, remote, machine } = await offloaded(DEPENDENCIES);
  const team = await newKey(root, "team.txt");
  await here.addRecipient({ recipient: team.recipient });
  await here.unarchive({ workspace: "w" });
  const before = fingerprint(ws);
  await here.archive({ path: ws });
  await here.push({ remote });
  await machine("team", team.identity).unarchive({ workspace: "w", remote });
  expect(fingerprint(ws)).toEqual(before);
});

test("a recipient that was listed by hand opens new snapshots with their layers, and no older files", async () => {
  const { here, ws, sh, root, identity, machine, url: remote, bucket } = mirrored();
  sh(DEPENDENCIES);
  await here.archive({ path: ws, workspaceId: "a", keep: true });
  const team = await newKey(root, "team.txt");
  writeFileSync(`${identity}.recipients`, team.recipient);
  await here.archive({ path: ws, workspaceId: "b" });
  expect((await failure(here.push({ remote, workspace: "a", offload: true }))).code).toBe("KEY_NOT_BACKED_UP");
  expect(await bucket.names()).toEqual([]);
  await here.push({ remote, workspace: "b" });
  expect(await machine("team", team.identity).pull({ remote })).toMatchObject({ downloadedLayers: 1 });
  await here.rotateKey();
  expect((await here.push({ remote, offload: true })).status).toBe("offloaded");
  expect((await machine("team", team.identity).pull({ remote })).snapshots).toHaveLength(2);
});

test("a plain push asks for no passphrase; an offload asks once", async () => {
  const { here, ws, root, store, identity, url: remote } = mirrored();
  await here.archive({ path: ws });
  await here.protectKey({ newPassphrase: "correct horse battery" });
  await here.exportKey({ to: join(root, "backup.txt") });
  expect((await here.push({ remote })).status).toBe("pushed");
  expect((await failure(here.push({ remote, offload: true }))).code).toBe("KEY_LOCKED");
  let asked = 0;
  const passphrase = async () => ++asked && "correct horse battery";
  expect((await createArchiver({ store, identity, passphrase }).push({ remote, offload: true })).status).toBe(
    "offloaded",
  );
  expect(asked).toBe(1);
});

test.each([
  [
    "a snapshot under another's name",
    "mv workspaces/w workspaces/copy; rm records/w.json",
    "not the snapshot that its name says",
  ],
  ["a layer with another's content", "cp ../other/shared/*.age shared/*.age", "the shared layer"],
])("%s, which a fetch would turn down, keeps its local copy", async (_, change, reason) => {
  const { here, machine, sh, ws, root, store, url } = mirrored();
  sh(DEPENDENCIES);
  await here.archive({ path: ws, workspaceId: "w", keep: true });
  sh(DEPENDENCIES);
  await machine("other").archive({ path: ws, keep: true });
  await here.exportKey({ to: join(root, "backup.txt") });
  sh(change, store);
  const files = storedFiles(here);
  const error = await failure(here.push({ remote: url, offload: true }));
  expect(error).toMatchObject({ code: "DAMAGED", message: expect.stringContaining(reason) });
  expect(storedFiles(here)).toEqual(files);
});
