import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { fleet } from "../../support/fleet.js";
import { PROJECT } from "../../support/sandbox.js";
import { works } from "../../support/user.js";

const ON_PATH = `mkdir -p $ROOT/bin; ln -sf ${PROJECT}/bin/ws-archive.cjs $ROOT/bin/ws-archive; PATH=$ROOT/bin:$PATH`;

test("bash is offered commands, flags, workspaces and snapshots, and a name stays text", async () => {
  const box = fleet("git branch -m 'fix/$(>ran)'");
  const { snapshotId } = await box.archiver.archive({ path: box.ws, workspaceId: "task-7" });
  const offers = box.sh(`${ON_PATH}; eval "$(ws-archive completion bash)"
    offers() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _ws_archive; echo "\${COMPREPLY[*]}."; }
    offers ws-archive sw; offers ws-archive key ro; offers ws-archive sweep --id; offers ws-unarchive fix
    offers ws-archive forget fix; offers ws-archive show task --snapshot ''
    store=$WS_ARCHIVE_STORE; WS_ARCHIVE_STORE=$ROOT/none offers ws-unarchive --store = $store ta`);
  expect(offers.split(/\.\n?/)).toEqual([
    "sweep",
    "rotate",
    "--idle --identity",
    "fix/\\$\\(\\>ran\\)",
    "",
    snapshotId,
    "task-7",
    "",
  ]);
  expect(existsSync(`${box.root}/ran`)).toBe(false);
});

test.skipIf(!works("fish --version"))("so is fish", () => {
  const said = fleet().sh(`${ON_PATH}; fish -N -c 'ws-archive completion fish | source; complete -C "ws-archive swe"'`);
  expect(said).toBe("sweep");
});

test.skipIf(!works("zsh --version"))("so is zsh", () => {
  const script = `compdef() { }; compadd() { print -l \${(P)2} }; eval "$(ws-archive completion zsh)"
    words=(ws-archive swe --json) CURRENT=2; _ws-archive`;
  expect(fleet().sh(`${ON_PATH}; zsh -f -c '${script}'`)).toBe("sweep");
});
