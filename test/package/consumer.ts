// Only type-checked: as an ES module, as CommonJS, and as a bundler sees it.
import { type ArchiveResult, createArchiver, type ErrorCode, WsArchiveError } from "ws-archive";
import { createLifecycleTool, type LifecycleStatus } from "ws-archive/lifecycle";
import { createXumAdapter, type XumRecord } from "ws-archive/xum";

const archiver = createArchiver({ store: "store" });
export const lifecycle = createLifecycleTool({
  archiver,
  resolve: async ({ workspaceId }) => (workspaceId ? { workspaceId, path: "task" } : null),
});
const adapter = createXumAdapter({ store: "store", identity: "key", getWorkspace: () => null, clearRecord() {} });

export const archived: Promise<ArchiveResult> = archiver.archive({ path: "task", signal: AbortSignal.timeout(1) });
export const codeOf = (error: unknown): ErrorCode | undefined =>
  error instanceof WsArchiveError ? error.code : undefined;

export async function use(): Promise<[LifecycleStatus | undefined, XumRecord | string]> {
  const { results } = await lifecycle.execute({ action: "archive", targets: [{ taskId: "1" }] });
  const workspaceMetadata = { id: "1", projectName: "repo", projectPath: "repo" };
  const captured = await adapter.captureSnapshotForArchive({ workspaceId: "1", workspaceMetadata });
  return [results[0]?.status, captured.success ? captured.data : captured.error];
}

// @ts-expect-error A path is needed.
archiver.archive({});
// @ts-expect-error There is no such argument.
lifecycle.execute({ action: "archive", targets: [], force: true });
// @ts-expect-error The store and the key have no default here.
createXumAdapter({ getWorkspace: () => null, clearRecord() {} });
