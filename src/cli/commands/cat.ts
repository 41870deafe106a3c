// ws-archive cat WORKSPACE FILE

import type { Command } from "commander";
import type { CatResult } from "../../index.js";
import { optionsOf } from "../calls.js";
import { runContentCall, withSnapshotArgument } from "../content.js";
import { withExamples } from "../session.js";

export function addCat(program: Command): void {
  const command: Command = withSnapshotArgument(program.command("cat"))
    .description("print one file of a snapshot")
    .argument("<file>", "a path from the workspace's top folder")
    .option("--staged", "the version in git's index")
    .option("--commit <rev>", "the version in a commit, such as HEAD~2 or an id from show")
    .action(() =>
      runContentCall<CatResult>(command, {
        use: (archiver, options) => archiver.cat({ ...options, ...optionsOf<"cat">(command) }),
        field: "content",
      }),
    );
  withExamples(command, [
    ["ws-archive cat login-fix-3f9a1c .env", "as it was on disk"],
    ["ws-archive cat login-fix-3f9a1c src/app.ts --commit HEAD~1", "as it was a commit earlier"],
  ]);
}
