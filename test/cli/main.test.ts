import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { defineProgram } from "../../src/cli/main.js";
import { manualOf } from "../../src/cli/manual.js";
import { asFailure } from "../../src/cli/output.js";
import { readSmall } from "../../src/cli/passphrase.js";
import { fleet } from "../support/fleet.js";
import { PROJECT } from "../support/sandbox.js";

test("an unknown first word archives none of the paths after it", async () => {
  const box = fleet("tree rmdir-fix; touch $ROOT/trees/notes");
  await box.archiver.archive({ path: box.at("rmdir-fix") });
  const run = (...args) => box.run("ws-archive", args, { cwd: box.at("") });
  for (const word of ["inspect", "rm", "notes"])
    expect(run(word, "task")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("neither a command nor a folder"),
    });
  expect([run("elsewhere").status, existsSync(box.ws)]).toEqual([4, true]);
  expect([run("rmdir-fix", "task").status, existsSync(box.ws)]).toEqual([0, false]);
});

test("a shell whose folder was archived can restore it, by id or as .", () => {
  const box = fleet();
  const [archive, unarchive] = ["ws-archive", "ws-unarchive"].map((name) => `node ${PROJECT}/bin/${name}.cjs`);
  const said = box.sh(
    `${archive} . --id w -q 2>/dev/null; ${unarchive} . 2>&1; ${unarchive} w; ${archive} . 2>&1 || true`,
  );
  expect(said).toMatch(/^Restored .*still in the old folder: cd .*Already restored.*does not exist/s);
  expect(existsSync(`${box.ws}/app.txt`)).toBe(true);
});

test("--quiet holds back the report of a change, unless the command fails", () => {
  const box = fleet();
  expect(box.run("ws-archive", [box.ws, "--keep", "-q"])).toMatchObject({ status: 0, stdout: "" });
  expect(box.run("ws-archive", ["--quiet", "list"]).stdout).toContain("task-");
  const failed = box.run("ws-archive", [box.ws, box.at("none"), "-q"]);
  expect(failed).toMatchObject({ status: 4, stdout: expect.stringMatching(/^Archived task-.*Failed/s) });
});

test("the help fits 80 columns, and the manual page has all of it", () => {
  const withSubcommands = (command) => [command, ...command.commands.flatMap(withSubcommands)];
  for (const program of [defineProgram("ws-archive"), defineProgram("ws-unarchive")]) {
    const manual = manualOf(program).replaceAll("\\-", "-");
    for (const command of withSubcommands(program)) {
      let help = "";
      command.configureOutput({ writeOut: (text) => (help += text), getOutHelpWidth: () => 80 }).outputHelp();
      expect.soft(help.split("\n").filter((line) => line.length > 80)).toEqual([]);
      expect(manual).toContain(` ${command.name()} `.trimStart());
      for (const { flags } of command.options.filter(({ hidden }) => !hidden)) expect(manual).toContain(flags);
    }
  }
});

test("an option before the command counts as one after it, or is refused", async () => {
  const box = fleet();
  const run = (...args) => box.run("ws-archive", args, { cwd: box.ws });
  expect(run("-m", "a note", "--agent", "checkpoint").status).toBe(0);
  const { workspaces } = await box.archiver.list();
  expect(workspaces[0].snapshots).toMatchObject([{ message: "a note", origin: "agent" }]);
  writeFileSync(`${box.ws}/app.txt`, "later work\n");
  expect(run("--dry-run", "undo").stdout).toMatch(/^Would go back/);
  expect(readFileSync(`${box.ws}/app.txt`, "utf8")).toBe("later work\n");
  expect(JSON.parse(run("--dry-run", "slim", "--yes", "--json").stdout).status).toBe("dry-run");
  expect(run("--keep", "undo")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("--keep is not an option"),
  });
});

test("a stop outside the library, as while a key is read from stdin, is no bug", async () => {
  const error = await readSmall(new PassThrough(), AbortSignal.abort()).catch((cause) => cause);
  expect(asFailure(error)).toMatchObject({ code: "ABORTED", kind: "aborted" });
});
