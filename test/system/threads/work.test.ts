import { expect, test } from "vitest";
import { inOrder } from "../../../src/system/threads/work.js";

test("the event loop turns between two results, even if all are ready at once", async () => {
  const tasks = Array.from({ length: 8 }, (_, index) => async () => index);
  const events = [];
  for await (const result of inOrder({ pool: { window: 3 } }, tasks)) {
    events.push(result);
    setImmediate(() => events.push("turn"));
  }
  expect(events).toEqual(tasks.flatMap((_, index) => [index, "turn"]).slice(0, -1));
});
