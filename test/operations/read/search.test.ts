import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { lenientNeedle, Search } from "../../../src/browse/grep.js";
import { browsing, damage } from "../../support/browse.js";
import { failureOf } from "../../support/library.js";

const places = ({ matches }) =>
  matches.map(({ kind, path, text }) => [kind, path, text].filter(Boolean).join(" ")).sort();

test("every kind of work is searched, and nothing that can be had again", async () => {
  const { sh, keep, archiver, repo, run } = browsing();
  sh(`
    echo 'pushed webhook' >lib/webhook.js; save 'Pushed webhook'; git push -q origin HEAD:main; git fetch -q
    echo 'tried a webhook' >tried.js; git add -A; git commit -qm 'Try it' -m 'The Webhook is slow'
    git rm -q tried.js; echo 'kept webhook' >kept.js; save
    echo 'reset webhook' >reset.js; save; git reset -q --hard HEAD~
    echo 'stashed webhook' >stashed.js; git stash push -qu -m 'half a webhook'
    echo 'staged webhook' >>app.txt; git add app.txt; printf 'app\\nnew\\nchanged WEBHOOK\\n' >app.txt
    mkdir -p webhooks node_modules/dep; touch webhooks/{a,b}; echo 'WEBHOOK_KEY=1' >.env; printf '\\0webhook' >data.bin
    echo webhook >node_modules/dep/webhook.js; echo {} >node_modules/.package-lock.json; echo 'webhook patch' >node_modules/forced.js; git add -f node_modules/forced.js`);
  await keep({ message: "before the webhook" });
  const expected = [
    "committed kept.js kept webhook",
    "committed reset.js reset webhook",
    "committed stashed.js stashed webhook",
    "committed tried.js tried a webhook",
    "file .env WEBHOOK_KEY=1",
    "file app.txt changed WEBHOOK",
    "file data.bin",
    "file node_modules/forced.js webhook patch",
    "message On task: half a webhook",
    "message The Webhook is slow",
    "name webhooks/",
    "note before the webhook",
    "staged app.txt staged webhook",
  ];
  const found = await archiver.search({ text: "webhook" });
  expect(places(found)).toEqual(expected);
  expect(found.matches).toContainEqual(expect.objectContaining({ path: "app.txt", line: 3, workspaceId: "w" }));
  expect(found.matches.find(({ path }) => path === "kept.js").commit).toBe(sh("git rev-parse HEAD"));
  expect(places(await archiver.search({ text: "Webhook" }))).toEqual(["message The Webhook is slow"]);
  expect(places(await archiver.search({ text: "task" }))).toContain("branch task");

  sh("echo 'later webhook' >later.md");
  await keep();
  rmSync(repo, { recursive: true });
  expect(places(await archiver.search({ text: "webhook", workspace: "w", snapshot: "1" }))).toEqual(expected);
  const { status, stdout, stderr } = run("ws-archive", ["search", "webhook"]);
  expect(status).toBe(0);
  expect(stdout).toMatch(
    /^w, snapshot 0002.*\n {2}\.env:1: WEBHOOK_KEY=1\n[\s\S]*\nw, snapshot 0001.*\n {2}note: before the webhook\n$/,
  );
  expect(stderr).toContain("12 more");
  expect(run("ws-archive", ["search", "pushed webhook"]).status).toBe(4);
});

test("commits that were pushed and never merged are searched", async () => {
  const { sh, keep, archiver, repo } = browsing();
  sh("echo 'pushed idea' >idea.txt; save 'Try the idea'; git push -qu origin HEAD:review");
  await keep();
  const search = async () => places(await archiver.search({ text: "idea" }));
  const expected = ["committed idea.txt pushed idea", "message Try the idea", "name idea.txt"];
  expect(await search()).toEqual(expected);
  rmSync(repo, { recursive: true });
  expect(await search()).toEqual(expected);
});

test("in a clone, its other branches, stash and hooks count; a damaged snapshot stops nothing", async () => {
  const { sh, archiver, root, keep, snapshots } = browsing();
  await keep();
  sh(`
    git clone -q "$REMOTE" "$ROOT/clone"; cd "$ROOT/clone"
    git checkout -qb theirs; echo 'pushed idea' >theirs.txt; save; git push -q origin theirs
    git checkout -qb side main; echo 'side idea' >side.txt; save; git checkout -q main; git pack-refs --all; rm -r .git/logs
    echo 'old idea' >>app.txt; git stash -q; echo 'new idea' >>app.txt; git stash push -qm second
    echo '# hook idea' >.git/hooks/pre-push`);
  await archiver.archive({ path: `${root}/clone`, workspaceId: "clone", keep: true });
  damage(snapshots()[1]);
  const found = await archiver.search({ text: "idea" });
  expect(places(found)).toEqual([
    "committed app.txt new idea",
    "committed app.txt old idea",
    "committed side.txt side idea",
    "committed theirs.txt pushed idea",
    "file .git/hooks/pre-push # hook idea",
  ]);
  expect(found.unreadable).toMatchObject([{ workspaceId: "w" }]);
  const [{ stash }] = (await archiver.show({ workspace: "clone" })).checkouts;
  expect(stash.map(({ oid, message }) => `${oid} ${message}`).join("\n")).toBe(
    sh("git stash list --format='%H %gs'", `${root}/clone`),
  );
  for (const text of ["", "x".repeat(1001), undefined])
    expect((await failureOf(archiver.search({ text }))).code).toBe("USAGE");
});

test.each([
  ["café", "un CAFÉ noir", true],
  ["café", "un cafe\u0301 noir", true],
  ["привет", "ПРИВЕТ", true],
  ["Café", "un café", false],
  ["a.*(b", "x A.*(B y", true],
  ["a.c", "abc", false],
])("%s in %s, wherever the content is cut: %s", (text, line, isFound) => {
  const bytes = Buffer.from(`${"first\n".repeat(50)}${line}\n`);
  for (let cut = 295; cut < bytes.length; cut++) {
    const search = new Search(lenientNeedle(text));
    search.add(bytes.subarray(0, cut));
    expect(search.add(bytes.subarray(cut))?.line).toBe(isFound ? 51 : undefined);
  }
});
