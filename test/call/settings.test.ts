import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { parseConfig } from "../../src/call/config.js";
import { loadSettings } from "../../src/call/settings.js";
import { nearest } from "../../src/report/near.js";
import { decodeSaved } from "../../src/system/saved.js";
import { scratch } from "../support/sandbox.js";
import { SAVED_AS } from "../support/saved.js";

afterEach(() => vi.unstubAllEnvs());

function homeWith(config) {
  const home = scratch();
  vi.stubEnv("HOME", home);
  const file = join(home, ".config/ws-archive/config.json");
  if (config !== undefined) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, config);
  }
  return { home, file };
}

function errorOf(call) {
  try {
    call();
  } catch (error) {
    return error;
  }
}

test("the defaults follow XDG, which ignores relative paths", () => {
  const { home } = homeWith();
  vi.stubEnv("XDG_DATA_HOME", "relative");
  vi.stubEnv("WS_ARCHIVE_STORE", "");
  expect(loadSettings({})).toEqual({
    store: `${home}/.local/share/ws-archive`,
    identity: `${home}/.config/ws-archive/identity.txt`,
    exclude: [],
    sharedFolders: expect.arrayContaining(["node_modules", ".venv", "target"]),
    shareTracked: false,
    hugeBytes: 2e9,
    trunks: expect.arrayContaining(["main", "develop", "release/*"]),
    remote: undefined,
  });
  vi.stubEnv("XDG_DATA_HOME", `${home}/d`);
  vi.stubEnv("XDG_CONFIG_HOME", `${home}/c`);
  expect(loadSettings({})).toMatchObject({
    store: `${home}/d/ws-archive`,
    identity: `${home}/c/ws-archive/identity.txt`,
  });
});

test("options beat the environment, which beats the file", () => {
  const { home, file } = homeWith('{ "store": "~/a", "identity": "key.txt", "remote": "s3://bucket/x" }');
  const fromFile = { store: `${home}/a`, identity: join(dirname(file), "key.txt"), remote: "s3://bucket/x" };
  expect(loadSettings({})).toMatchObject(fromFile);
  vi.stubEnv("WS_ARCHIVE_STORE", "~/b");
  vi.stubEnv("WS_ARCHIVE_IDENTITY", "b.txt");
  expect(loadSettings({})).toMatchObject({ store: `${home}/b`, identity: resolve("b.txt") });
  expect(loadSettings({ store: "c/", identity: "~/c.txt" })).toMatchObject({
    store: resolve("c"),
    identity: `${home}/c.txt`,
  });
});

test("config: false reads no file, and a named one must exist", () => {
  const { home } = homeWith("broken");
  expect(loadSettings({ config: false }).exclude).toEqual([]);
  expect(errorOf(() => loadSettings({ config: join(home, "none.json") }))).toMatchObject({ code: "BAD_CONFIG" });
});

test("an empty option is not taken for the default", () => {
  homeWith();
  expect(errorOf(() => loadSettings({ store: "" }))).toMatchObject({ code: "USAGE" });
});

test.each(["", "// nothing yet\n", '{ "store": null }'])("%j sets nothing", (text) => {
  expect(parseConfig(text, "file")).toEqual({});
});

test.each([
  ['{\n"stroe": "x"}', "line 2", '"store"'],
  ['{"shared_folders": []}', "shared_folders", '"sharedFolders"'],
  ['{"keyFile": "x"}', "keyFile", '"identity"'],
  ['{"__proto__": {}}', "__proto__", "the settings are"],
  ['{"store": "a",\n\n"store": "b"}', "line 3", "keep one"],
  ['{"store": "a"\n"remote": "b"}', "line 2", "comma"],
  ["{'store': 'a'}", "not valid JSON", "double quotes"],
  ['{"store": "a"', "not valid JSON", "closing }"],
  ['{"store": "$HOME/a"}', "variable", "~/archives"],
  ['{"exclude": "*.log"}', "list", '["*.log"'],
  ['{"exclude": [\n"a",\n3]}', "line 3", '["*.log"'],
  ['{"sharedFolders": ["a/b"]}', "names of folders", "node_modules"],
  ['{"shareTracked": "false"}', "true or false", "true"],
  ['{"identity": "AGE-SECRET-KEY-1ABC"}', "not the secret key", "~/keys"],
  [Buffer.from('{"store": "/café"}', "latin1"), "UTF-8", "store"],
  ["[]", "braces", "{"],
  ["[".repeat(100_000), "nested", "correct"],
])("mistake %# names the file, the cause and the fix", (text, cause, fix) => {
  const { file } = homeWith(text);
  const error = errorOf(() => loadSettings({}));
  expect(error).toMatchObject({ code: "BAD_CONFIG", paths: [file], hint: expect.stringContaining(fix) });
  expect(error.message).toContain(file);
  expect(error.message).toContain(cause);
  expect(error.message).not.toContain("1ABC");
});

test("any settings read back, with comments and trailing commas, however the file was saved", () => {
  const name = fc.string({ unit: fc.constantFrom(...'aé漢😀"\\#,{}'), minLength: 1 });
  const path = name.map((text) => `/*${text}//x`);
  const fields = { store: path, identity: path, remote: path, shareTracked: fc.boolean() };
  const config = fc.record({ ...fields, exclude: fc.array(path), sharedFolders: fc.array(name) }, { requiredKeys: [] });
  const property = fc.property(config, fc.constantFrom(...Object.values(SAVED_AS)), (settings, save) => {
    const rows = Object.entries(settings).map(([key, value]) => `/* a */ "${key}": ${JSON.stringify(value)}, // b\n`);
    expect(parseConfig(decodeSaved(save(`{\n${rows.join("")}}\n`)), "file")).toEqual(settings);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("no text fails as anything but BAD_CONFIG", () => {
  const token = fc.constantFrom(..."{}[]:,\n", '"store"', '"exclude"', '"x"', "null", "1", "true", "//", "/*", '"');
  const text = fc.oneof(
    fc.json(),
    fc.array(token).map((tokens) => `{${tokens.join("")}}`),
    fc.uint8Array().map(decodeSaved),
  );
  const property = fc.property(text, (input) => {
    const error = errorOf(() => parseConfig(input, "file"));
    if (error !== undefined) expect(error.code).toBe("BAD_CONFIG");
  });
  fc.assert(property, { seed: 2, numRuns: 2000 });
});

test("near names come closest first, and far ones not at all", () => {
  expect(nearest("Verfiy", ["list", "verify-all", "verify"])).toEqual(["verify"]);
  expect(nearest("login-fx", ["login-fox-1", "login-fx-3f9a", "login-fix"])).toEqual(["login-fix", "login-fx-3f9a"]);
});

test("UTF-16 without a byte order mark is named as the cause", () => {
  expect(() => parseConfig(decodeSaved(Buffer.from("{}", "utf16le")), "file")).toThrow("saved as UTF-8");
});
