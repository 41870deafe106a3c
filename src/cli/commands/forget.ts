// ws-archive forget WORKSPACE...

import type { Command } from "commander";
import { optionsOf } from "../calls.js";
import { runDeletion, withDeletionOptions } from "../deletion.js";
import { withExamples } from "../session.js";

export function addForget(program: Command): void {
  const forget: Command = program
    .command("forget")
    .description("delete a workspace's snapshots for good, even the only copy")
    .argument("<workspace...>", "ids or paths")
    .option("--snapshot <id>", "only this snapshot: its id, its number, or -1 for the newest")
    .action(() =>
      runDeletion(forget, (archiver, options) => archiver.forget({ ...optionsOf<"forget">(forget), ...options })),
    );
  withExamples(withDeletionOptions(forget), [
    ["ws-archive forget login-fix-3f9a1c", "all of its snapshots, after asking"],
    ["ws-archive forget login-fix-3f9a1c api-77d0e2", "a bad name deletes nothing"],
    ["ws-archive forget login-fix-3f9a1c --snapshot 2", "only one snapshot"],
  ]);
}
