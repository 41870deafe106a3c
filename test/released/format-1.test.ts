// Stores that earlier versions wrote. A failure here is a fault in the reader, never in the fixture.
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeCheckout } from "../../fixtures/format-1/describe.mjs";
import { PROJECT, sandbox } from "../support/sandbox.js";

const FIXTURE = join(PROJECT, "fixtures/format-1");

function thawed() {
  const box = sandbox();
  cpSync(join(FIXTURE, "store"), box.store, { recursive: true });
  cpSync(join(FIXTURE, "test-key.txt"), box.identity);
  box.sh(`chmod 700 store; chmod 600 "${box.identity}"; git clone -q "${FIXTURE}/origin.bundle" clone`, box.root);
  return box;
}

function expectToRestore(box, name) {
  const { path } = box.json("ws-unarchive", [name, "--to", name, "--repo", "clone"]);
  expect(describeCheckout(path)).toEqual(JSON.parse(readFileSync(join(FIXTURE, `${name}.json`), "utf8")));
  return path;
}

test.each(["dirty", "layered"])("format 1: %s restores as it was", (name) => {
  expectToRestore(thawed(), name);
});

test("format 1: the rebase restores as it was, and can be finished", () => {
  const box = thawed();
  const path = expectToRestore(box, "mid-rebase");
  box.sh("echo both >app.txt; git add app.txt; git rebase --continue", path);
  expect(box.sh("git log --format=%s mid-rebase", path).split("\n")).toEqual(["Later", "Ours", "Theirs", "Start"]);
});

test("format 1: the store verifies, its records are read, and it does without them", () => {
  const box = thawed();
  expect(box.json("ws-archive", ["verify"])).toMatchObject({
    status: "intact",
    snapshots: { length: 4 },
    layers: { length: 2 },
  });
  const listed = () => box.json("ws-archive", ["list"]).workspaces.map(({ id, state }) => `${id} ${state}`);
  expect(listed()).toEqual(["layered archived", "mid-rebase archived", "dirty archived"]);
  rmSync(join(box.store, "workspaces/layered/record.json"));
  expect(listed()[0]).toBe("layered unknown");
  expectToRestore(box, "layered");
});
