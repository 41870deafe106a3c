// Runs a client where it can reach nothing: a fresh copy from npm, as nobody, with an empty environment and home
// folder, in a network namespace that has only loopback.
import { execFile, spawnSync } from "node:child_process";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { PROJECT } from "../support/sandbox.js";
import { NOBODY } from "../support/user.js";

const run = promisify(execFile);
const PORT = 4180;
const MODEL = `http://127.0.0.1:${PORT}`;
const SYSTEM_SETTINGS = ["/etc/claude-code", "/etc/codex", "/etc/gemini-cli"];
/** With a process namespace too, whatever a client leaves running ends with it. */
const JAIL = [
  ...["--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec"],
  `ip link set lo up; exec setpriv --reuid=${NOBODY} --regid=${NOBODY} --clear-groups env -i "$@"`,
  "jail",
];

const ENVIRONMENT = {
  LANG: "C.UTF-8",
  GIT_CONFIG_NOSYSTEM: "1",
  ANTHROPIC_BASE_URL: MODEL,
  ANTHROPIC_API_KEY: "none",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
  DISABLE_AUTOUPDATER: "1",
  DISABLE_TELEMETRY: "1",
  ENABLE_TOOL_SEARCH: "false",
  SCRIPTED_KEY: "none",
  GOOGLE_GEMINI_BASE_URL: MODEL,
  GEMINI_API_KEY: "none",
};

const SETTINGS = {
  ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
  ".codex/config.toml": `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
model_providers.scripted = { name = "scripted", base_url = "${MODEL}/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }
analytics.enabled = false
feedback.enabled = false
features = { apps = false, remote_plugin = false, daemon_auto_start = false, daemon_updates = false }
`,
  ".gemini/settings.json": JSON.stringify({
    security: { auth: { selectedType: "gemini-api-key" } },
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
  }),
};

/** Why no client may be run here, if that is so. */
export function obstacle() {
  const settings = SYSTEM_SETTINGS.find(existsSync);
  if (settings) return `a client would read this machine's settings in ${settings}`;
  const { stdout } = spawnSync("unshare", [...JAIL, "/bin/cat", "/proc/net/dev"], { encoding: "utf8" });
  if (stdout?.match(/\S+(?=:)/g)?.join() === "lo") return undefined;
  return "there is no network namespace with only loopback; that needs root on Linux, with unshare, setpriv and ip";
}

/** A new folder with the clients and this build of the commands. Its `bin` is on no login shell's PATH. */
export async function install(packages) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "ws-clients-")));
  chmodSync(root, 0o755);
  const { dependencies } = JSON.parse(readFileSync(join(PROJECT, "package.json"), "utf8"));
  writeFileSync(join(root, "package.json"), JSON.stringify({ dependencies }));
  await run("npm", ["install", "--prefix", root, "--ignore-scripts", "--no-audit", "--no-fund", ...packages]);
  for (const part of ["bin", "dist"]) cpSync(join(PROJECT, part), join(root, "ws-archive", part), { recursive: true });
  cpSync(join(import.meta.dirname, "model.mjs"), join(root, "model.mjs"));
  cpSync(process.execPath, join(root, "bin/node"));
  const programs = {
    // All that its install script does is to put this binary in place.
    claude: `node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`,
    codex: "node_modules/.bin/codex",
    gemini: "node_modules/.bin/gemini",
    "ws-archive": "ws-archive/bin/ws-archive.cjs",
    "ws-unarchive": "ws-archive/bin/ws-unarchive.cjs",
  };
  for (const [name, target] of Object.entries(programs)) symlinkSync(join(root, target), join(root, "bin", name));
  return root;
}

/** A new user with a repository in ~/app. `sh` runs a script there while the model serves, and gives all its output. */
export async function newUser(root, scenes) {
  const home = mkdtempSync(join(root, "home-"));
  for (const folder of [".codex", ".gemini", "app"]) mkdirSync(join(home, folder));
  const files = { ...SETTINGS, "scenes.json": JSON.stringify(scenes) };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(home, name), text);
  await run("chown", ["-R", `${NOBODY}:${NOBODY}`, home]);
  const variables = {
    ...ENVIRONMENT,
    HOME: home,
    PATH: `${root}/bin:/usr/bin:/bin`,
    WS_ARCHIVE_STORE: `${home}/store`,
  };
  const model = [`${root}/bin/node`, `${root}/model.mjs`, `${PORT}`, home];

  async function sh(script) {
    const environment = Object.entries(variables).map((pair) => pair.join("="));
    const args = [...JAIL, ...environment, ...model, "bash", "-ec", `exec 2>&1 </dev/null; ${script}`];
    const options = { cwd: `${home}/app`, timeout: 600_000, killSignal: "SIGKILL", maxBuffer: 1 << 26 };
    const { stdout } = await run("unshare", args, options).catch(({ stdout, stderr }) => {
      throw new Error(`${script}\nfailed: ${stdout}${stderr}`);
    });
    return stdout.trim();
  }

  await sh("git init -qb main; printf '%s\\n' .env node_modules .claude >.gitignore; git add .; git commit -qm start");
  return { sh, sentToModel: () => readFileSync(join(home, "requests.jsonl"), "utf8") };
}
