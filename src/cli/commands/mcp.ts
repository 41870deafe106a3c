// ws-archive mcp
import type { Command } from "commander";
import { collect } from "../calls.js";
import { reportNotices } from "../output.js";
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
