// ws-archive doctor [--fix]
import type { Command } from "commander";
import type { DoctorCheck, DoctorResult } from "../../index.js";
import { EXIT_CODES, type Style, say } from "../output.js";
import { runCall, withCommonOptions, withExamples } from "../session.js";

const STYLES: Record<DoctorCheck["status"], Style> = { ok: "green", fixed: "green", warning: "yellow", problem: "red" };
const [STATUS_WIDTH, NAME_WIDTH] = [9, 13];

export function addDoctor(program: Command): void {
  const command = withCommonOptions(program.command("doctor"))
    .description("check git, the key and the store, and look for interrupted operations")
    .option("--fix", "finish or undo interrupted operations, and clear stale locks and temporary files")
    .action(async ({ fix }: { fix?: boolean }) => {
      const { status } = await runCall(command, (archiver, options) => archiver.doctor({ ...options, fix }), print);
      if (status === "problem") process.exitCode = EXIT_CODES.failed;
    });
  withExamples(command, [
    ["ws-archive doctor", "change nothing; exit with 1 if there is a problem"],
    ["ws-archive doctor --fix", "after a crash or a power cut"],
  ]);
}

function print({ checks }: DoctorResult): void {
  for (const { status, name, message, hint } of checks) {
    say([STYLES[status], status.padEnd(STATUS_WIDTH)], name.padEnd(NAME_WIDTH), message);
    if (hint) say(" ".repeat(STATUS_WIDTH + NAME_WIDTH), ["cyan", "hint: "], hint);
  }
}
