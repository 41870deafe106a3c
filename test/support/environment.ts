// No test may see the real home folder, store, key, git settings or cloud account.
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

for (const name of Object.keys(process.env)) {
  if (/^(GIT_|XDG_|WS_ARCHIVE_|AWS_|NO_COLOR$|FORCE_COLOR$|NODE_EXTRA_CA_CERTS$)/.test(name)) delete process.env[name];
}
const home = realpathSync(mkdtempSync(join(tmpdir(), "ws-home-")));
Object.assign(process.env, { HOME: home, GIT_CONFIG_NOSYSTEM: "1", GIT_EDITOR: "true" });
// A test that reaches the AWS SDK without a server of its own must not leave this machine.
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_ENDPOINT_URL: "http://127.0.0.1:1",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
});
writeFileSync(
  join(home, ".gitconfig"),
  `[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always
[advice]\ndetachedHead = false\n[maintenance]\nauto = false\n[gc]\nauto = 0\n`,
);
afterAll(() => rmSync(home, { recursive: true, force: true }));
