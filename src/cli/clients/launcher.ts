// The script through which a client's hooks and MCP server reach ws-archive. Its path stays the same through upgrades,
// so a client that has trusted the hooks goes on trusting them.
import { dirname, isAbsolute, join } from "node:path";
import { UNSEEN, unless } from "../../report/expected.js";
import { shellWord } from "../../report/text.js";
import * as fs from "../../system/fs.js";

/**
 * The variables that choose the store and the key, fixed as they are now. Codex hides them from its servers, and
 * Gemini CLI would take them from a workspace's `.env`.
 */
export type Places = Record<string, string | undefined>;

/** A login shell resets PATH, so the script brings its own. If an upgrade moves the programs, it looks for them there. */
export function launcherScript(places: Places): string {
  const found = ["node", "git", "ws-archive"].map(folderOnPath);
  const folders = [
    ...new Set([...pathFolders().filter((folder) => found.includes(folder)), dirname(process.execPath)]),
  ];
  return `#!/bin/sh
# Written by ws-archive setup, which writes it anew each time.
unset NODE_OPTIONS ${Object.keys(places).join(" ")}
${Object.entries(places)
  .map(([name, value]) => (value ? `export ${name}=${shellWord(value)}\n` : ""))
  .join("")}export PATH=${shellWord(folders.join(":"))}:"\${PATH:-/usr/bin:/bin}"
node=${shellWord(process.execPath)}
program=${shellWord(process.argv[1] as string)}
[ -x "$node" ] || node=node
[ -f "$program" ] && exec "$node" "$program" "$@"
command -v ws-archive >/dev/null && exec ws-archive "$@"
echo "ws-archive is no longer at $program, so nothing is saved. Install it and run ws-archive setup again, or remove its plugin." >&2
exit 1
`;
}

export function folderOnPath(program: string): string | undefined {
  return pathFolders().find((folder) => {
    const stats = unless(UNSEEN, () => fs.stat(join(folder, program)));
    return stats?.isFile() && (stats.mode & 0o111n) !== 0n;
  });
}

/** A relative folder would let the checkout that a command runs in supply the program. */
function pathFolders(): string[] {
  return (process.env.PATH ?? "").split(":").filter(isAbsolute);
}
