// ws-archive list [WORKSPACE]
import type { Command } from "commander";
import type { ListedWorkspace, ListResult } from "../index.js";
import { formatBytes } from "../text.js";
import { say, sayTable } from "./output.js";
import { runCall, withCommonOptions } from "./session.js";

export function addList(program: Command): void {
  withCommonOptions(program.command("list"))
    .description("list the workspaces in the store, or the snapshots of one")
    .argument("[workspace]", "an id or a path")
    .action(async (workspace: string | undefined, _: unknown, command: Command) => {
      await runCall(command, (archiver, options) => archiver.list({ ...options, workspace }), print);
    });
}

function print({ workspaces }: ListResult): void {
  if (workspaces.length === 0) say("The store holds no workspace. Archive one with: ws-archive PATH");
  else sayTable(["WORKSPACE", "STATE", "BRANCH", "SIZE", "PATH"], workspaces.map(row), ["SIZE"]);
}

function row({ id, state, path, snapshots }: ListedWorkspace): string[] {
  const size = snapshots.reduce((sum, { ownBytes }) => sum + ownBytes, 0);
  return [id, state, snapshots.at(-1)?.branch ?? "-", formatBytes(size), path ?? "?"];
}
