// What an agent's client runs: ws-archive mcp, ws-archive hook checkpoint, ws-archive hook worktree-remove
import type { Command } from "commander";
import { collect } from "../calls.js";
import { checkpointOnEvent } from "../clients/checkpoint.js";
import { removeWorktree } from "../clients/worktree-remove.js";
import { EXIT_CODES, reportNotices } from "../output.js";
import { openSession, withExamples } from "../session.js";

export function addMcp(program: Command): void {
  const command = program
    .command("mcp")
    .description("let an MCP client take checkpoints, recover files, and archive and restore worktrees")
    .option("--repo <dir>", "a repository to serve (repeatable; default: this one, or the client's roots)", collect)
    .action(async ({ repo }: { repo?: string[] }) => {
      const { archiver, signal } = await openSession(command, { unattended: true });
      const { serveMcp } = await import("../../lifecycle/mcp/index.js");
      await serveMcp({ archiver, repositories: repo, signal, onNotices: reportNotices });
    });
  withExamples(command, [
    ["ws-archive mcp", "the repository that the client works in"],
    ["ws-archive mcp --repo ~/app --repo ~/api", "two repositories"],
  ]);
}

export function addHook(program: Command): void {
  const hook = program.command("hook").description("answer an event from an agent's client");
  const checkpoint = hook
    .command("checkpoint")
    .description("take a checkpoint of the cwd that a JSON object on stdin names")
    .action(checkpointOnEvent);
  withExamples(checkpoint, [[`echo '{"cwd":"."}' | ws-archive hook checkpoint`, "by hand; setup installs it"]]);
  // To a client, exit code 2 is no usage error but an order: it blocks the prompt, or makes the turn go on.
  hook.hook("preSubcommand", (_, chosen) => {
    if (chosen !== checkpoint) return;
    process.once("exit", (code) => {
      if (code === EXIT_CODES.usage) process.exitCode = EXIT_CODES.failed;
    });
  });
  const remove = hook
    .command("worktree-remove")
    .description("archive the worktree that a JSON object on stdin names as worktree_path")
    .action(removeWorktree);
  withExamples(remove, [[`echo '{"worktree_path":"../api"}' | ws-archive hook worktree-remove`, "by hand"]]);
}
