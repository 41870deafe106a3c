// ws-archive cat WORKSPACE FILE
import type { Command } from "commander";
import type { CatOptions, CatResult } from "../../index.js";
import { runContentCall, withSnapshotArgument } from "../content.js";
import { withCommonOptions, withExamples } from "../session.js";

export function addCat(program: Command): void {
  const command = withSnapshotArgument(program.command("cat"))
    .description("print one file of a snapshot")
    .argument("<file>", "a path from the workspace's top folder")
    .option("--staged", "the version in git's index")
    .option("--commit <rev>", "the version in a commit, such as HEAD~2 or an id from show")
    .action(run);
  withExamples(withCommonOptions(command), [
    ["ws-archive cat login-fix-3f9a1c .env", "as it was on disk"],
    ["ws-archive cat login-fix-3f9a1c src/app.ts --commit HEAD~1", "as it was a commit earlier"],
  ]);
}

function run(
  workspace: string,
  file: string,
  { snapshot, staged, commit }: Partial<CatOptions>,
  command: Command,
): Promise<void> {
  return runContentCall<CatResult>(command, {
    use: (archiver, options) => archiver.cat({ ...options, workspace, snapshot, file, staged, commit }),
    field: "content",
  });
}
