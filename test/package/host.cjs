// A CommonJS host: `host.cjs archive` uses the tool, and `host.cjs restore` the adapter. It prints what happened.
const { createArchiver } = require("ws-archive");
const { createLifecycleTool } = require("ws-archive/lifecycle");
const { createXumAdapter } = require("ws-archive/xum");

const { WS: path, REPO: projectPath, WS_ARCHIVE_STORE: store, WS_ARCHIVE_IDENTITY: identity } = process.env;
const workspaceId = "a1b2c3d4e5";

async function archive() {
  const tool = createLifecycleTool({ archiver: createArchiver(), resolve: () => ({ workspaceId, path }) });
  const [{ status, error }] = (await tool.execute({ action: "archive", targets: [{ workspaceId }] })).results;
  return error ?? status;
}

async function restore() {
  const record = { version: 1, capturedAt: "", stateDirPath: "archive-state", projects: [] };
  const [sha, stagedPatchPath] = ["0".repeat(40), "archive-state/restore-with-ws-unarchive.patch"];
  const names = { projectPath, projectName: "repo", storageKey: "repo", branchName: "task", trunkBranch: "main" };
  record.projects.push({ ...names, baseSha: sha, headSha: sha, stagedPatchPath });
  const adapter = createXumAdapter({ store, identity, getWorkspace: () => ({ path, record }), clearRecord() {} });
  const { data, error } = await adapter.restoreSnapshotAfterUnarchive({ workspaceId, workspaceMetadata: names });
  return error ?? data;
}

let usedThreads = false;
process.on("worker", () => {
  usedThreads = true;
});
({ archive, restore })[process.argv[2]]().then((status) => console.log(JSON.stringify({ status, usedThreads })));
