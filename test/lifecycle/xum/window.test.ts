import { expect, test } from "vitest";
import { WsArchiveError } from "../../../src/index.js";
import { errorForWindow, noticeForWindow } from "../../../src/lifecycle/xum/window.js";

test.each([
  ["free some space, or restore to another disk with --to DIR", "free some space"],
  ["choose a store elsewhere with --store", "try again once that is settled"],
  ["run ws-unarchive a first, or move it away", "move it away"],
  ['move "a; --b" away', 'move "a; --b" away'],
  ["check the disk; ws-archive verify then shows whether the store is whole", "check the disk"],
])("the hint %j becomes %j", (hint, shown) => {
  expect(errorForWindow(new WsArchiveError("IO", "it failed", hint))).toMatchObject({ code: "IO", hint: shown });
});

test("a notice keeps its facts and loses its commands", () => {
  const message = "It already had work. It stays as snapshot 0001-ab; reach it with --snapshot.";
  expect(noticeForWindow({ code: "id-reused", message }).message).toBe(
    "It already had work. It stays as snapshot 0001-ab.",
  );
});

test("a file that is in the way of a key's backup is not taken for a workspace", () => {
  const error = new WsArchiveError("PATH_TAKEN", "it exists", "name a new file");
  expect(errorForWindow(error, false).hint).toBe("name a new file");
});
