// ws-archive pin WORKSPACE, ws-archive unpin WORKSPACE

import type { Command } from "commander";
import type { PinResult } from "../../index.js";
import { quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { say } from "../output.js";
import { withExamples } from "../session.js";

const WORDING: Record<PinResult["status"], [before: string, after: string]> = {
  pinned: ["Pinned ", ": agents may not archive or restore it, and prune keeps its snapshots"],
  "already-pinned": ["Already pinned: ", ""],
  unpinned: ["Unpinned ", ""],
  "not-pinned": ["Not pinned: ", ""],
};

export function addPin(program: Command): void {
  withExamples(
    define(program, "pin", "protect a workspace from agents and sweep, and its snapshots from prune, slim and forget"),
    [
      ["ws-archive pin ../trees/login-fix", "a checkout, archived before or not"],
      ["ws-archive pin a1b2c3d4e5", "by an id that the store knows"],
    ],
  );
  define(program, "unpin", "lift a pin");
}

function define(program: Command, name: "pin" | "unpin", description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument("<workspace>", "an id or a path")
    .action(
      calls(name, ({ status, workspaceId }, { workspace }) =>
        say(WORDING[status][0], ["bold", quote(workspaceId ?? workspace)], WORDING[status][1]),
      ),
    );
}
