// ws-archive mcp
import type { Command } from "commander";
import { reportNotices } from "../output.js";
import { openSession, withCommonOptions, withExamples } from "../session.js";

export function addMcp(program: Command): void {
  const command = program
    .command("mcp")
    .description("let an MCP client archive and restore worktrees")
    .option(
      "--repo <dir>",
      "a repository to serve (repeatable; default: this one)",
      (dir: string, earlier: string[] = []) => [...earlier, dir],
    )
    .action(async ({ repo }: { repo?: string[] }) => {
      const { archiver, signal } = await openSession(command, { unattended: true });
      const { repositories } = await archiver.worktrees({ repositories: repo });
      const { serveMcp } = await import("../../lifecycle/mcp/index.js");
      const folder = process.cwd();
      // A process that works in a worktree keeps every agent from archiving it.
      process.chdir("/");
      await serveMcp({ archiver, repositories, folder, signal, onNotices: reportNotices });
    });
  withExamples(withCommonOptions(command), [
    ["claude mcp add ws-archive -- ws-archive mcp", "for Claude Code"],
    ["ws-archive mcp --repo ~/app --repo ~/api", "two repositories"],
  ]);
}
