import { EventEmitter, once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ListMultipartUploadsCommand } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test, vi } from "vitest";
import { createClient, loadSdk } from "../../src/mirror/s3/sdk.js";
import { fingerprint } from "../support/fingerprint.js";
import { BUCKET, startSeaweed } from "./seaweed.mjs";
import { codesOf, DEPENDENCIES, failure, flipped, isDownload, mirrored, relay, storedFiles } from "./support.js";

async function archived(endpoint) {
  const box = mirrored(endpoint);
  box.sh(`mess; ${DEPENDENCIES}`);
  const before = fingerprint(box.ws);
  await box.here.archive({ path: box.ws, workspaceId: "w" });
  await box.here.exportKey({ to: join(box.root, "backup.txt") });
  async function expectRestore() {
    await box.machine("restorer").unarchive({ workspace: "w", remote: box.url });
    expect(fingerprint(box.ws)).toEqual(before);
  }
  return { ...box, remote: box.url, expectRestore };
}

test("wrong credentials, none, and no such bucket", async () => {
  const { here, remote, machine } = await archived();
  const files = storedFiles(here);
  const codes = (to) =>
    Promise.all(
      [
        here.push({ remote: to, offload: true }),
        here.listRemote({ remote: to }),
        machine("b").pull({ remote: to }),
      ].map(async (call) => (await failure(call)).code),
    );
  expect(await codes("s3://absent/x")).toEqual(Array(3).fill("NO_SUCH_BUCKET"));
  for (const secret of ["wrong", undefined]) {
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", secret);
    expect(await codes(remote)).toEqual(Array(3).fill("REMOTE_DENIED"));
  }
  expect(storedFiles(here)).toEqual(files);
});

test("the SDK's own files give the credentials and the endpoint, and no region is needed", async () => {
  const { here, remote, root, expectRestore } = await archived();
  const { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret } = process.env;
  writeFileSync(
    join(root, "aws"),
    `[profile team]\nendpoint_url=${endpoint.replace("127.0.0.1", "localhost")}\naws_access_key_id=${id}
aws_secret_access_key=${secret}\nrequest_checksum_calculation=when_required\n`,
  );
  vi.stubEnv("AWS_CONFIG_FILE", join(root, "aws"));
  vi.stubEnv("AWS_PROFILE", "team");
  for (const name of ["ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION"])
    vi.stubEnv(`AWS_${name}`, undefined);
  // Should the file go unread, stop before any request goes to the SDK's default endpoint.
  expect((await createClient(loadSdk())).endpoint).toMatch(/^http:\/\/localhost:/);
  await here.push({ remote });
  await expectRestore();
});

test("the server is killed in the middle of an upload, and the push is run again", async () => {
  const server = await startSeaweed();
  onTestFinished(server.stop);
  const { here, remote, bucket, expectRestore } = await archived(server.endpoint);
  const files = storedFiles(here);
  const events = new EventEmitter();
  const killed = once(events, "part").then(server.kill);
  await relay(async ({ url }) => {
    if (/partNumber=[23]/.test(url)) await killed;
  }, server.endpoint);
  const onProgress = ({ phase, bytes }) => phase === "upload" && bytes > 0 && events.emit("part");
  expect((await failure(here.push({ remote, offload: true, onProgress }))).code).toBe("REMOTE_UNREACHABLE");
  expect(storedFiles(here)).toEqual(files);

  await server.start();
  expect(await bucket.names()).toEqual([]);
  expect((await here.push({ remote, offload: true })).status).toBe("offloaded");
  await expectRestore();
});

test.each(["busy", "drop"])("requests are retried past the SDK's own tries: %s", async (fate) => {
  const { here, remote, expectRestore } = await archived();
  const tries = new Map();
  await relay(({ method, url, headers }) => {
    const name = method + url + headers.range;
    tries.set(name, (tries.get(name) ?? 0) + 1);
    return tries.get(name) <= 3 ? fate : undefined;
  });
  await here.push({ remote });
  await expectRestore();
});

test("a part that is spoilt on its way up is sent again, and so is an answer that is cut", async () => {
  const { here, remote, expectRestore } = await archived();
  const seen = new Set();
  const log = await relay((request) => {
    const name = request.method + request.url + request.headers.range;
    if (seen.has(name)) return undefined;
    seen.add(name);
    if (request.method === "PUT") request.body = flipped(request.body, 1000);
    return isDownload(request) ? "cut" : undefined;
  });
  await here.push({ remote });
  expect(log.filter(({ method }) => method === "PUT")).toHaveLength(8);
  await expectRestore();
});

test("a push that is stopped leaves no object and no parts, and a pull no file", async () => {
  const { here, remote, machine, bucket, client, expectRestore } = await archived();
  function stopping() {
    const stop = new AbortController();
    return { remote, signal: stop.signal, onProgress: ({ bytes }) => bytes > 100_000 && stop.abort() };
  }
  expect((await failure(here.push(stopping()))).code).toBe("ABORTED");
  expect(await bucket.names()).toEqual([]);
  const { Uploads = [] } = await client.send(new ListMultipartUploadsCommand({ Bucket: BUCKET }));
  expect(Uploads.filter(({ Key }) => `s3://${BUCKET}/${Key}`.startsWith(remote))).toEqual([]);
  await here.push({ remote });

  const there = machine("restorer");
  expect((await failure(there.pull(stopping()))).code).toBe("ABORTED");
  expect(storedFiles(there)).toEqual([]);
  mkdirSync(join(there.store, "incoming"));
  writeFileSync(join(there.store, "incoming/left-by-a-kill"), "x");
  await expectRestore();
  expect(storedFiles(there)).toEqual(storedFiles(here));
});

test("a damaged object never enters a store, and push --verify mends it", async () => {
  const { here, remote, machine, bucket, expectRestore } = await archived();
  await here.push({ remote });
  const there = machine("there");
  const names = await bucket.names();
  for (const [index, name] of names.entries()) {
    const good = await bucket.get(name);
    const other = await bucket.get(names[1 - index]);
    const spoilt = [flipped(good, good.length >> 1), good.subarray(0, -1), Buffer.alloc(0), other];
    for (const bytes of spoilt) {
      await bucket.put(name, bytes);
      const error = await failure(there.pull({ remote }));
      expect(error).toMatchObject({ code: "DAMAGED", message: expect.stringContaining(name) });
      expect(storedFiles(there)).toEqual([]);
      // A plain push sees only sizes.
      expect(codesOf(await here.push({ remote, verify: bytes.length === good.length }))).toEqual(["remote-repaired"]);
    }
  }
  await bucket.delete(names[0]);
  expect((await failure(there.pull({ remote }))).message).toMatch(/shared layer \w+ is missing from/);
  expect(storedFiles(there)).toEqual([]);
  await here.push({ remote });
  await expectRestore();
});

test("a snapshot under another's name is refused, and the sound ones still arrive", async () => {
  const { here, remote, machine, bucket } = await archived();
  await here.push({ remote });
  const name = (await bucket.names())[1];
  await bucket.put(name.replace("/w/", "/other/"), await bucket.get(name));
  const there = machine("there");
  const error = await failure(there.pull({ remote }));
  expect(error.message).toMatch(/other.*not the snapshot that its name says/);
  expect(codesOf(error)).toEqual(["partly-done"]);
  expect(storedFiles(there)).toEqual(storedFiles(here));
});

test("a damaged local file is not sent, and replaces no sound object", async () => {
  const { here, remote, store, bucket, expectRestore } = await archived();
  const layer = join(store, storedFiles(here)[0]);
  const good = readFileSync(layer);
  writeFileSync(layer, flipped(good, 9_000_000));
  expect(await failure(here.push({ remote }))).toMatchObject({
    code: "DAMAGED",
    message: expect.stringContaining(layer),
  });
  expect(await bucket.names()).toEqual([]);

  writeFileSync(layer, good);
  await here.push({ remote });
  writeFileSync(layer, flipped(good, 9_000_000));
  expect((await failure(here.push({ remote, offload: true }))).code).toBe("DAMAGED");
  expect(storedFiles(here)).toHaveLength(2);
  await expectRestore();
});

test("nothing is offloaded whose two copies are damaged alike", async () => {
  const { here, remote, store, bucket } = await archived();
  await here.push({ remote });
  const layer = join(store, storedFiles(here)[0]);
  writeFileSync(layer, flipped(readFileSync(layer), 9_000_000));
  await bucket.put((await bucket.names())[0], readFileSync(layer));
  expect((await failure(here.push({ remote, offload: true }))).code).toBe("DAMAGED");
  expect(storedFiles(here)).toHaveLength(2);
});

test("nothing is offloaded that does not read back", async () => {
  const { here, remote } = await archived();
  await relay((request) => (isDownload(request) && request.headers.range.includes("=16777216-") ? "spoil" : undefined));
  expect((await failure(here.push({ remote, offload: true }))).message).toMatch(/did not read back/);
  expect(storedFiles(here)).toHaveLength(2);
});
