import { expect, test } from "vitest";
import { isUndoSnapshot, lastSnapshot } from "../../src/store/order.js";

const id = (number) => `000${number}-0123abcd`;
const save = (number, more = {}) => ({ id: id(number), purpose: "save" as const, fate: "kept", ...more });
const undo = (number, to, more = {}) => save(number, { purpose: "undo", goingBackTo: id(to), ...more });
const after = (number) => ({ returnedAfter: id(number) });
const message = `Before going back to snapshot ${id(1)}`;

test.each([
  ["the newest", [save(1), save(2)], 2],
  ["the one gone back to", [save(1, after(3)), save(2), undo(3, 1)], 1],
  ["the same once its undo snapshot is pruned", [save(1, after(3)), save(2)], 1],
  ["a later one", [save(1, after(3)), save(2), undo(3, 1), save(4)], 4],
  ["an undo snapshot that was gone back to", [save(1, after(3)), undo(3, 1, after(4)), undo(4, 3)], 3],
  ["the one before a going back that was refused", [save(1), save(2), undo(3, 1)], 2],
  ["the one gone back to, in a rebuilt record", [save(1), save(2), undo(3, 1, { fate: "unknown" })], 1],
  ["the one that release 0.2.0 went back to", [save(1), save(2), save(3, { purpose: undefined, message })], 1],
  ["the newest, whatever its message", [save(1), save(2), save(3, { message })], 3],
  ["an undo snapshot, if there is no other", [undo(3, 1)], 3],
])("the last snapshot is %s", (_, records, number) => {
  expect(lastSnapshot(records)?.id).toBe(id(number));
});

test("a message marks an undo snapshot only where there is no field", () => {
  const marks = [
    { purpose: "undo" },
    { message },
    { purpose: "save", message },
    { message: `${message}, keep` },
  ] as const;
  expect(marks.map(isUndoSnapshot)).toEqual([true, true, false, false]);
});
