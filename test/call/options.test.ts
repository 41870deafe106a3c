import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { createArchiver } from "../../src/index.js";
import { OPERATIONS } from "../../src/operations/table.js";

const top = mkdtempSync(join(tmpdir(), "options-"));
const store = join(top, "store");
const archiver = createArchiver({ store, identity: join(top, "key.txt"), config: false });
afterAll(() => rmSync(top, { recursive: true }));

const SAMPLES = [join(top, "x"), ["x"], [], true, false, "false", "", 1, -1, 1.5, {}, null, () => {}];
const requiredOf = (kinds) =>
  Object.fromEntries(
    Object.entries(kinds)
      .filter(([, kind]) => kind.isRequired)
      .map(([name, kind]) => [name, SAMPLES.find(kind.fits)]),
  );
const errorOf = (call) => call.then(expect.unreachable, ({ code, message, hint }) => `${code}: ${message}; ${hint}`);

test.each(Object.keys(OPERATIONS))(
  "%s refuses each option of the wrong type, before it does anything",
  async (name) => {
    const kinds = OPERATIONS[name].options;
    const good = requiredOf(kinds);
    for (const [option, kind] of Object.entries(kinds)) {
      for (const value of SAMPLES.filter((sample) => !kind.fits(sample)))
        expect(await errorOf(archiver[name]({ ...good, [option]: value }))).toContain(
          `USAGE: the option ${option} is `,
        );
      if (kind.isRequired)
        expect(await errorOf(archiver[name]({ ...good, [option]: undefined }))).toContain(
          `USAGE: the option ${option} is missing`,
        );
    }
    for (const bad of [null, "x", [], { ...good, origin: "me" }, { ...good, signal: {} }, { ...good, onProgress: 1 }])
      expect(await errorOf(archiver[name](bad))).toMatch(/^USAGE/);
    expect(existsSync(store)).toBe(false);
  },
);

test("no flag takes the text false", async () => {
  expect(await errorOf(archiver.unarchive({ workspace: "w", inPlace: "false" }))).toMatch(/inPlace.*true or false/);
  expect(await errorOf(archiver.doctor({ fix: "false" }))).toMatch(/fix.*true or false/);
});

test("a call that changes things refuses a misspelt option, and a dry run that it does not have", async () => {
  const path = join(top, "x");
  expect(await errorOf(archiver.archive({ path, dry_run: true }))).toContain("did you mean dryRun?");
  expect(await errorOf(archiver.prune({ workspace: "w" }))).toContain("did you mean workspaces?");
  expect(await errorOf(archiver.prune({ olderThan: 5 }))).toContain("did you mean olderThanMs?");
  expect(await errorOf(archiver.rotateKey({ dryRun: true }))).toContain("rotateKey has no option dryRun");
  expect(await errorOf(archiver.archive({ path, id: 7, name: "x", projectPath: top }))).toMatch(/^NO_SUCH_PATH/);
});
