import { appendFileSync, readdirSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { appendLog, readLog } from "../../src/call/log.js";
import { journalFile, listJournals, readJournal } from "../../src/store/journal.js";
import * as layout from "../../src/store/layout.js";
import { noteLayers, projectLayers } from "../../src/store/projects.js";
import { readWorkspace, recordOf, snapshotIdsOf } from "../../src/store/records.js";
import { manifestFor } from "../snapshot/reference.js";
import { bytes, forAll, name, orRejected, spoilt } from "../support/arbitraries.js";
import { scratch } from "../support/sandbox.js";
import { seeded } from "../support/seed.js";
import { plant } from "../support/trees.js";

const SNAPSHOT = "0001-0123abcd";
const id = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: fc.constantFrom(..."aA./%2e\ufeff") }));

/** The text of `value`: whole, spoilt, cut short, or replaced by noise. */
function damagedText(value) {
  const text = JSON.stringify(value);
  const cut = fc.nat(text.length).map((length) => text.slice(0, length));
  return fc.oneof(spoilt(value).map(JSON.stringify), cut, bytes);
}

test("an id becomes one safe name, in lower case, and reads back", () =>
  forAll(id.filter(layout.isWorkspaceId), (original) => {
    const encoded = layout.encodeId(original);
    expect(encoded).toMatch(/^((?!\.)[a-z0-9._%-]{1,240}|~[a-z0-9_+=@,-]{1,243})$/);
    expect(layout.decodeId(encoded)).toBe(original);
  }));

test.each(["作業", "Жд", "A/", "🙂🧪", "𞤀𞤢", "a🙂"])("an id may have 80 characters such as %s", (pair) => {
  const long = pair.repeat(40);
  expect([layout.isWorkspaceId(long), layout.decodeId(layout.encodeId(long))]).toEqual([true, long]);
  expect(layout.isWorkspaceId(pair.repeat(300))).toBe(false);
});

test("no two names decode to one id", () =>
  forAll(id, (text) => {
    const decoded = layout.decodeId(text);
    return decoded === undefined || layout.encodeId(decoded) === text;
  }));

test("any folder gives an id that is easy to type", () =>
  forAll(name, (folder) => /^[a-z0-9][a-z0-9-]{0,50}$/.test(layout.newWorkspaceId(`/trees/${folder}`))));

test("snapshots are ordered by number among any other names, and a new one comes last", () =>
  forAll(fc.uniqueArray(fc.nat(20_000)), fc.array(name), (numbers, others) => {
    const idOf = (number) => `${String(number).padStart(4, "0")}-0123abcd`;
    const names = numbers.flatMap((number) => [idOf(number) + layout.EXTENSION, idOf(number) + layout.PARTIAL]);
    const ids = numbers.toSorted((a, b) => a - b).map(idOf);
    const next = layout.newSnapshotId(ids);
    expect(layout.snapshotIdsAmong([next + layout.EXTENSION, ...others, ...names])).toEqual([...ids, next]);
  }));

test.each(["records/w.json", "workspaces/w/record.json"])("a damaged %s hides no snapshot and no pin", (file) => {
  const store = scratch();
  const checkouts = [{ path: "/ws", identity: "1-2", snapshotId: SNAPSHOT }];
  const record = { id: "w", checkouts, snapshots: [recordOf(manifestFor("/ws"), ["/repo"], "removed")] };
  const folder = layout.workspaceFolder(store, "w");
  plant(folder, { [SNAPSHOT + layout.EXTENSION]: "", pinned: "" });
  plant(store, { [file]: JSON.stringify(record) });
  expect(readWorkspace(store, "w").snapshots).toEqual(record.snapshots);
  forAll(damagedText(record), (text) => {
    writeFileSync(join(store, file), text);
    const workspace = readWorkspace(store, "w");
    expect([snapshotIdsOf(workspace), workspace.pinned]).toEqual([[SNAPSHOT], true]);
    for (const { paths } of workspace.snapshots) expect(paths.map((path) => resolve(path))).toEqual(paths);
  });
});

test("a damaged journal is reported for its own path, and never acted on with another token or path", () => {
  const store = scratch();
  const vital = { phase: "fencing", token: "0123abcd", snapshotId: SNAPSHOT, paths: ["/ws"] };
  const journal = { ...vital, workspaceId: "w", origin: "user", privateDirs: ["/repo/.git/worktrees/ws"] };
  plant(store, { [relative(store, journalFile(store, "/ws"))]: JSON.stringify(journal) });
  expect([readJournal(store, "/ws"), ...listJournals(store)]).toEqual([journal, journal]);
  forAll(damagedText(journal), (text) => {
    writeFileSync(journalFile(store, "/ws"), text);
    const read = orRejected(() => readJournal(store, "/ws"), "INTERRUPTED");
    if (read) expect(listJournals(store)).toMatchObject([vital]);
    for (const path of read?.privateDirs ?? []) expect(resolve(path)).toBe(path);
    expect(readJournal(store, "/other")).toBeUndefined();
  });
});

test("a damaged list of layers names only layers that are there", () => {
  const [store, layer] = [scratch(), "a".repeat(32)];
  plant(store, { [`shared/${layer}${layout.EXTENSION}`]: "" });
  noteLayers(store, "project", [layer], new Set());
  const file = join(layout.cacheFolder(store), readdirSync(layout.cacheFolder(store))[0]);
  expect(projectLayers(store, "project")).toEqual([layer]);
  forAll(damagedText([layer, "b".repeat(32)]), (text) => {
    writeFileSync(file, text);
    expect([[], [layer]]).toContainEqual(projectLayers(store, "project"));
  });
});

test("every line of the log is read, whatever lies between them", () => {
  const store = scratch();
  const property = fc.asyncProperty(fc.array(fc.tuple(name, bytes)), async (rows) => {
    writeFileSync(join(store, "log.jsonl"), "");
    const entries = rows.map(([path, junk]) => {
      const entry = { time: "2020-01-01T00:00:00Z", origin: "agent", action: "archive", outcome: "archived", path };
      appendFileSync(join(store, "log.jsonl"), junk);
      appendLog(store, entry);
      return entry;
    });
    expect(await readLog(store)).toEqual(entries);
  });
  return fc.assert(property, seeded(100));
});
