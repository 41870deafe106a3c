// What Linux cannot stand in for: Apple's `find`, and an attribute of the system's. Their answers are given here as
// their manuals describe them. test/disks/ runs the other darwin branches for real.
import { expect, test, vi } from "vitest";
import { platform } from "../../../src/system/platform/current.js";
import { checkFlags } from "../../../src/system/platform/flags.js";
import { readXattrs, writeXattrs } from "../../../src/system/platform/xattrs.js";

const system = vi.hoisted(() => ({ status: 0, files: {}, set: [] }));

vi.mock("../../../src/system/platform/current.js", async (original) => {
  const real = Object.getOwnPropertyDescriptor(process, "platform");
  Object.defineProperty(process, "platform", { value: "darwin" });
  return original().finally(() => Object.defineProperty(process, "platform", real));
});

vi.mock("../../../src/system/programs.js", () => ({
  async runProgram(_name, args) {
    const wanted = [...args[args.indexOf("-flags") + 1].slice(1).split(","), ...args.filter((arg) => arg === "-acl")];
    const found = Object.keys(system.files).filter((path) => wanted.includes(system.files[path]));
    return { status: system.status, stdout: Buffer.from(found.map((path) => `${path}\0`).join("")), stderr: "" };
  },
}));

vi.mock("../../../src/system/addons.js", () => ({
  optionalAddon: () => () => ({
    listAttributesSync: () => ["com.apple.provenance", "com.apple.quarantine"],
    getAttributeSync: () => Buffer.from("x"),
    setAttributeSync: (_path, name) => system.set.push(name),
  }),
}));

test("ACLs and flags are named, and a flag that stops removal is refused with chflags", async () => {
  expect(await checkFlags(["/ws"], true)).toEqual([]);
  system.files = { "/ws/shared": "-acl", "/ws/hidden\n": "hidden" };
  expect(await checkFlags(["/ws"], true)).toMatchObject([
    { code: "flags-unsaved", paths: ["/ws/shared", "/ws/hidden\n"] },
  ]);
  for (const flag of ["uchg", "uappnd"]) {
    system.files = { "/ws/locked": flag };
    const refusal = { code: "UNDELETABLE", paths: ["/ws/locked"], hint: expect.stringContaining("chflags nouchg") };
    await expect(checkFlags(["/ws"], true)).rejects.toMatchObject(refusal);
    expect(await checkFlags(["/ws"], false)).toMatchObject([{ paths: ["/ws/locked"] }]);
  }
  Object.assign(system, { status: 1, files: {} });
  expect(await checkFlags(["/ws"], true)).toMatchObject([{ message: expect.stringContaining("if any") }]);
});

test("the attribute that macOS puts on files is neither saved nor set", () => {
  expect(platform.hasProc).toBe(false);
  expect(readXattrs("/ws/file")).toEqual([["com.apple.quarantine", "eA=="]]);
  expect(
    writeXattrs("/ws/file", [
      ["com.apple.provenance", "eA=="],
      ["user.a", "eA=="],
    ]),
  ).toBe(true);
  expect(system.set).toEqual(["user.a"]);
});
