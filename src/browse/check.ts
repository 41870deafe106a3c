// The verifier with the caller's key and progress, where damage is a finding and not an error.
import type { Context } from "../call/context.js";
import { verificationOf } from "../call/open.js";
import {
  type LayerCheck,
  type LayerChecks,
  type SnapshotCheck,
  verifyLayer,
  verifySnapshot,
} from "../snapshot/verify.js";

export type { LayerChecks, Problem } from "../snapshot/verify.js";

/** Without `layers`, only the snapshot's own file is read. */
export function checkSnapshot(context: Context, path: string, layers?: LayerChecks): Promise<SnapshotCheck> {
  return verifySnapshot(path, { ...verificationOf(context, path), layers, tolerant: true });
}

export function checkLayer(context: Context, path: string, layers: LayerChecks): Promise<LayerCheck> {
  return verifyLayer(path, { ...verificationOf(context, path), layers, tolerant: true });
}
