// The stand-in for xum, wired to the built adapter as docs/xum.md says.
import { createRequire } from "node:module";
import { join } from "node:path";
import { sandbox } from "../../support/sandbox.js";
import { ID } from "../../support/xum.js";
import { createXum } from "../../support/xum-host.mjs";

const require = createRequire(import.meta.url);
export const { createXumAdapter, statusOfError } = require("ws-archive/xum");
export { ID };
export const DONE = { success: true, data: undefined };
export const USER = { origin: "user" };

/** Each call gets a new adapter, as after a restart. `restore` gives the result's data, or else its code. */
export function setUp(policy = "snapshot") {
  const box = sandbox();
  const { store, identity } = box;
  box.sh("echo more >>notes.txt; save; mess");
  const xum = Object.assign(createXum(box.root, box.repo, box.env), { policy });
  xum.create(ID, box.ws);
  const [notices, failures] = [new Map(), []];
  const host = {
    ...{ store, identity },
    async getWorkspace(id) {
      const entry = xum.findEntry(id);
      const { taskTrunkBranch: trunkBranch, worktreeArchiveSnapshot: record } = entry ?? {};
      return entry && { ...entry, trunkBranch, record, sessionDir: join(xum.home, "sessions", id) };
    },
    clearRecord: async (id) => xum.editEntry(id, { worktreeArchiveSnapshot: undefined }),
    onBranchChanged: (id, { projectPath, branch }) => xum.setBranch(projectPath, xum.findEntry(id).name, branch),
    onNotice: (_id, { code, message }) => notices.set(code, message),
    onReleaseFailed: (id, { code }) => failures.push(`${id} ${code}`),
  };
  Object.defineProperty(xum, "service", { get: () => createXumAdapter(host) });
  return {
    ...{ ...box, xum, host, notices, failures },
    archiver: require("ws-archive").createArchiver({ store, identity, config: false }),
    call: (method, more) => xum.service[method](xum.call(ID, more)),
    record: () => xum.findEntry(ID).worktreeArchiveSnapshot,
    restore: (more) => xum.unarchive(ID, more).then((result) => result.data ?? result.code),
  };
}
