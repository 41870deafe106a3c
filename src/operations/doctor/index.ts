// `doctor`: whether this machine can archive and restore, and what interrupted operations have left.

import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { throwIfAborted, toWsArchiveError } from "../../report/errors.js";
import { type Finding, worstOf } from "../../report/finding.js";
import { checkFetches, checkInterrupted, checkLeftovers, checkStrays } from "./remains.js";
import {
  checkAddons,
  checkGit,
  checkHooks,
  checkKey,
  checkLocking,
  checkSpace,
  checkStore,
  checkWriters,
} from "./setup.js";
import { checkLayers, checkSnapshots } from "./stored.js";

/** Options of {@link Archiver.doctor}. */
export interface DoctorOptions extends CallOptions {
  /** Finish or undo interrupted operations, clear the store's stale locks and temporary files, and mend layers. */
  fix?: boolean | undefined;
}

/** One finding. A subject can have several. */
export interface DoctorCheck extends Finding {
  /** What was looked at. */
  name:
    | "git"
    | "locking"
    | "writers"
    | "addons"
    | "interrupted"
    | "leftovers"
    | "strays"
    | "snapshots"
    | "layers"
    | "key"
    | "store"
    | "space"
    | "hooks";
}

/** The result of {@link Archiver.doctor}. */
export interface DoctorResult extends WithNotices {
  /** The worst that remains. */
  status: "ok" | "warning" | "problem";
  /** At least one for each subject. */
  checks: DoctorCheck[];
}

/** Repairs come before the checks that they change. */
const CHECKS: [DoctorCheck["name"], (context: Context, fix: boolean) => Promise<Finding[]>][] = [
  ["git", checkGit],
  ["locking", checkLocking],
  ["writers", checkWriters],
  ["addons", checkAddons],
  ["interrupted", checkInterrupted],
  ["leftovers", checkLeftovers],
  ["leftovers", checkFetches],
  ["strays", checkStrays],
  ["snapshots", checkSnapshots],
  ["layers", checkLayers],
  ["key", checkKey],
  ["store", checkStore],
  ["space", checkSpace],
  ["hooks", checkHooks],
];

export async function doctor(context: Context, { fix = false }: DoctorOptions): Promise<DoctorResult> {
  const checks: DoctorCheck[] = [];
  for (const [name, check] of CHECKS) {
    const findings = await check(context, fix).catch((cause): Finding[] => {
      const { message, hint, paths } = toWsArchiveError(cause);
      return [{ status: "problem", message, hint, paths }];
    });
    throwIfAborted(context.signal);
    checks.push(...findings.map((finding) => ({ name, ...finding })));
  }
  return { status: worstOf(checks), checks, notices: context.notices };
}
