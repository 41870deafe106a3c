import { type Command, Option } from "commander";
import type { DoctorCheck, DoctorResult, SelfTestResult } from "../../index.js";
import { EXIT_CODES, type Style, say } from "../output.js";
import { runCall, withExamples } from "../session.js";

const STYLES: Record<DoctorCheck["status"], Style> = { ok: "green", fixed: "green", warning: "yellow", problem: "red" };
const [STATUS_WIDTH, NAME_WIDTH] = [9, 13];

export function addDoctor(program: Command): void {
  const command = program
    .command("doctor")
    .description("check git, the key and the store, and look for interrupted operations")
    .option("--fix", "finish or undo interrupted operations, clear stale files, and mend shared layers")
    .addOption(
      new Option("--self-test [dir]", "try a throwaway worktree on the disk of dir (default: here)").conflicts("fix"),
    )
    .action(async ({ fix, selfTest }: { fix?: boolean; selfTest?: string | true }) => {
      const folder = selfTest === true ? undefined : selfTest;
      const { status } = await runCall<DoctorResult | SelfTestResult>(
        command,
        (archiver, options) =>
          selfTest === undefined ? archiver.doctor({ ...options, fix }) : archiver.selfTest({ ...options, folder }),
        print,
      );
      if (status === "problem") process.exitCode = EXIT_CODES.failed;
    });
  withExamples(command, [
    ["ws-archive doctor", "change nothing; exit with 1 if there is a problem"],
    ["ws-archive doctor --fix", "after a crash or a power cut"],
    ["ws-archive doctor --self-test .", "before the first archive on this disk"],
  ]);
}

function print({ checks }: DoctorResult | SelfTestResult): void {
  for (const { status, name, message, hint } of checks) {
    say([STYLES[status], status.padEnd(STATUS_WIDTH)], name.padEnd(NAME_WIDTH), message);
    if (hint) say(" ".repeat(STATUS_WIDTH + NAME_WIDTH), ["cyan", "hint: "], hint);
  }
}
