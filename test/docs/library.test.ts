// Runs the JavaScript of a page as one program. A comment after `console.log` is what that line must print.
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hostSandbox, ID } from "../support/host.js";
import { PROJECT } from "../support/sandbox.js";

/** The modules that the examples leave to the reader. */
const STAND_INS = {
  "model.mjs": `
    import { MockLanguageModelV3 } from "ai/test";
    import { toolCalls } from ${JSON.stringify(join(PROJECT, "test/support/model.mjs"))};
    const input = { action: "archive", targets: [{ workspaceId: "${ID}" }] };
    export const model = new MockLanguageModelV3({ doGenerate: toolCalls("task_workspace_lifecycle", [input]) });`,
  "xum.mjs": `
    import { createXum } from ${JSON.stringify(join(PROJECT, "test/support/xum-host.mjs"))};
    export const xum = createXum(process.env.HOME + "/.xum", process.env.REPO);
    xum.create("${ID}", process.env.WS);`,
};

test.each(["README.md", "docs/library.md", "docs/xum.md"])("the examples of %s print what they say", (page) => {
  const { addProject, node, root, sh } = hostSandbox();
  sh("mess");
  addProject("api");
  symlinkSync(join(PROJECT, "node_modules/ai"), join(root, "node_modules/ai"));
  for (const [name, source] of Object.entries(STAND_INS)) writeFileSync(join(root, name), source);
  const blocks = readFileSync(join(PROJECT, page), "utf8").matchAll(/^```js\n(.*?)^```$/gms);
  const program = [...blocks].map(([, code]) => code).join("\n");
  const printed = [...program.matchAll(/console\.log\(.*\); \/\/ (.*)/g)].map(([, line]) => `${line}\n`);
  expect(printed.length).toBeGreaterThan(0);
  expect(node(program)).toEqual({ status: 0, stdout: printed.join(""), stderr: "" });
  expect(sh("cat .env")).toBe("PASSWORD=swordfish");
});
