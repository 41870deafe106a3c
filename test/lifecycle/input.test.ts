import { expect, test } from "vitest";
import { problemOf } from "../../src/lifecycle/input.js";

test("a key of xum's own schema may be null, and nothing else", () => {
  const problem = (more) => problemOf({ action: "archive", targets: [{ workspaceId: "a" }], ...more });
  expect(problem({ force: null, acknowledged_untracked_paths: null })).toBeUndefined();
  for (const more of [{ force: false }, { acknowledged_untracked_paths: [] }, { exclude: null }])
    expect(problem(more)).toContain(`unknown key "${Object.keys(more)}"`);
});
