// Replaces the encryption of every snapshot and layer in the store, one file at a time, for the key commands.

import { beginPhase, type Context } from "../call/context.js";
import type { Keyring, Seal } from "../keys/index.js";
import { type ErrorCode, type ErrorKind, throwIfAborted, toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { shellWord } from "../report/text.js";
import { reencrypt } from "../snapshot/reencrypt.js";
import { snapshotFile } from "../store/layout.js";
import { clearLeftovers } from "../store/leftovers.js";
import { readOffload } from "../store/markers.js";
import { readWorkspaces } from "../store/records.js";
import { vanishedSnapshots } from "../store/remnants.js";
import { storedFiles, totalSize } from "../store/sizes.js";

/** A snapshot or layer that keeps the encryption it had. */
export interface UnchangedFile {
  /** Its path. */
  file: string;
  /** Absent for a layer. */
  workspaceId?: string | undefined;
  /** Why: `DAMAGED`, `KEY_MISMATCH`, `OFFLOADED`, `NO_SPACE` and so on. */
  code: ErrorCode;
  /** The group that the code belongs to. */
  kind: ErrorKind;
  /** The cause. */
  message: string;
  /** What to do next. */
  hint: string;
}

/** Needs the store's exclusive lock. A file that fails keeps its encryption, and the others go on. */
export async function reencryptAll(
  context: Context,
  keyring: Keyring,
  reseal: (old: Seal) => Promise<Seal>,
): Promise<{ snapshots: number; layers: number; unchanged: UnchangedFile[] }> {
  // What a killed run left would keep the old encryption.
  await clearLeftovers(context);
  const files = await storedFiles(context.store);
  const { signal, advance } = beginPhase(context, "encrypt", files.length, totalSize(files));
  const outcome = { snapshots: 0, layers: 0, unchanged: await outOfReach(context.store) };
  for (const { file, workspaceId } of files) {
    try {
      throwIfAborted(signal);
      await reencrypt(file, { keyring, reseal, signal, onBytes: (bytes) => advance?.(0, bytes) });
      outcome[workspaceId === undefined ? "layers" : "snapshots"]++;
    } catch (cause) {
      const { code, kind, message, hint } = toWsArchiveError(cause);
      if (kind === "aborted") throw cause;
      outcome.unchanged.push({ file, workspaceId, code, kind, message, hint });
    }
    advance?.(1, 0);
  }
  return outcome;
}

/** The snapshots that the store has, and whose files are elsewhere. */
async function outOfReach(store: string): Promise<UnchangedFile[]> {
  const again = "and run this command again";
  return (await readWorkspaces(store)).flatMap(({ id: workspaceId, offloaded }) => {
    function unchanged(id: string, { code, kind, message, hint }: WsArchiveError): UnchangedFile {
      return { file: snapshotFile(store, workspaceId, id), workspaceId, code, kind, message, hint };
    }
    function pull(id: string): WsArchiveError {
      const remote = shellWord(readOffload(store, workspaceId, id)?.remote ?? "REMOTE");
      const hint = `fetch it with ws-archive pull ${shellWord(workspaceId)} --remote ${remote} ${again}; then offload it anew`;
      return new WsArchiveError("OFFLOADED", "it is offloaded", hint);
    }
    const missing = new WsArchiveError("DAMAGED", "its file is missing", `put it back or forget it, ${again}`);
    return [
      ...offloaded.map((id) => unchanged(id, pull(id))),
      ...vanishedSnapshots(store, workspaceId).map((id) => unchanged(id, missing)),
    ];
  });
}
