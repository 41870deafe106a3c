// The record that xum is given for a snapshot of ours. xum only stores it; nothing is restored from it.
import type { ArchiveResult } from "../../index.js";
import { ABSENT_PATCH, STATE_DIR, type XumRecord } from "../../snapshot/xum-record.js";
import * as fs from "../../system/fs.js";
import type { XumProject } from "./types.js";

/** Git's own way to write "no commit". */
const NO_COMMIT = "0".repeat(40);

export function recordFor(
  projects: XumProject[],
  checkouts: ArchiveResult["checkouts"],
  trunkBranch = "HEAD",
): XumRecord {
  return {
    version: 1,
    capturedAt: new Date().toISOString(),
    stateDirPath: STATE_DIR,
    projects: projects.map(({ projectPath, projectName, path }, index) => {
      const {
        branch = "HEAD",
        head = NO_COMMIT,
        base = head,
      } = checkouts.find((c) => c.path === fs.canonical(path)) ?? {};
      const isFirst = projects.findIndex((other) => other.projectName === projectName) === index;
      return {
        projectPath,
        projectName,
        storageKey: isFirst ? projectName : `${projectName}-${index}`,
        branchName: branch,
        trunkBranch,
        baseSha: base,
        headSha: head,
        stagedPatchPath: ABSENT_PATCH,
      };
    }),
  };
}
