import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { hostSandbox } from "../../support/host.js";

test("on Windows the library loads, and every call that would capture, remove or restore names WSL", () => {
  const { node, ws, store } = hostSandbox();
  const program = `
    Object.defineProperty(process, "platform", { value: "win32" });
    for (const name of ["geteuid", "getuid", "getegid", "getgid", "getgroups"]) delete process[name];
    const { WS: path, WS_ARCHIVE_STORE: store, WS_ARCHIVE_IDENTITY: identity } = process.env;
    const [library, xum] = [require("ws-archive"), require("ws-archive/xum"), require("ws-archive/lifecycle")];
    const adapter = xum.createXumAdapter({ store, identity, getWorkspace: () => ({ path }), clearRecord() {} });
    const options = { path, workspace: "a", workspaceId: "a", to: path + "2", merged: true };
    const methods = ["archive", "capture", "release", "unarchive", "unarchivePatches", "unarchiveAll", "sweep", "salvage", "selfTest"];
    const calls = methods.map((name) => library.createArchiver()[name](options).then(() => name, (e) => e.code + " " + /WSL/.test(e.hint)));
    Promise.all([...calls, adapter.release(options).then((r) => r.code + " " + /WSL/.test(r.error))]).then((answers) =>
      console.log(library.isPlatformSupported(), xum.isPlatformSupported(), [...new Set(answers)].join()));`;
  expect(node(program, "host.cjs")).toEqual({
    status: 0,
    stdout: "false false UNSUPPORTED_PLATFORM true\n",
    stderr: "",
  });
  expect([existsSync(ws), existsSync(store)]).toEqual([true, false]);
});
