// Stores that share a prefix of the test server's bucket, and a relay in front of it that logs and spoils requests.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { DeleteObjectCommand, GetObjectCommand, PutObjectCommand, paginateListObjectsV2 } from "@aws-sdk/client-s3";
import { inject, onTestFinished, vi } from "vitest";
import { createArchiver } from "../../src/index.js";
import { sandbox } from "../support/sandbox.js";
import { BUCKET, clientFor, environmentFor } from "./seaweed.mjs";

/** Enough in an ignored dependency folder for a shared layer, which is then three parts long. */
export const DEPENDENCIES = "mkdir -p node_modules/big; head -c 17000000 /dev/urandom >node_modules/big/index.node";

/** Aims the SDK, in this process and its children, at a loopback endpoint. */
export function aimAt(endpoint) {
  for (const [name, value] of Object.entries(environmentFor(endpoint))) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

/** A sandbox whose archiver is `here`. `machine(name)` has an empty store and, by default, the same key. */
export function mirrored(endpoint = inject("endpoint")) {
  aimAt(endpoint);
  const box = sandbox();
  const prefix = `${randomBytes(6).toString("hex")}/`;
  const client = clientFor(endpoint);
  const machine = (name, identity = box.identity) => createArchiver({ store: join(box.root, name), identity });
  const object = (name) => ({ Bucket: BUCKET, Key: prefix + name });
  const bucket = {
    async names() {
      const names = [];
      for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket: BUCKET, Prefix: prefix })) {
        names.push(...Contents.map(({ Key }) => Key.slice(prefix.length)));
      }
      return names.sort();
    },
    get: async (name) => buffer((await client.send(new GetObjectCommand(object(name)))).Body),
    put: (name, Body) => client.send(new PutObjectCommand({ ...object(name), Body })),
    delete: (name) => client.send(new DeleteObjectCommand(object(name))),
  };
  return { ...box, url: `s3://${BUCKET}/${prefix}`, here: machine("store"), machine, bucket, client };
}

/** The snapshots and layers in a store, and whatever a fetch has left. */
export function storedFiles({ store }) {
  const names = existsSync(store) ? readdirSync(store, { recursive: true }) : [];
  return names.filter((name) => name.endsWith(".age") || name.startsWith("incoming")).sort();
}

export function flipped(bytes, at) {
  const copy = Buffer.from(bytes);
  copy[at] ^= 1;
  return copy;
}

/** A server on loopback that lasts as long as the test. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * Puts a relay between the SDK and the server, and returns its log of requests. `meddle` sees each one first. It may
 * change its `body`, or return "busy" (answer 503), "drop" (hang up), "lose" (hang up once the server has answered),
 * "cut" (half the answer), "spoil" (flip a bit), or the `[status, code]` of an S3 error.
 */
export async function relay(meddle = () => undefined, endpoint = inject("endpoint")) {
  const log = [];
  async function pass(incoming, outgoing) {
    const { method, url, headers } = incoming;
    const seen = { method, url, headers, body: await buffer(incoming) };
    log.push(seen);
    const fate = await meddle(seen);
    if (fate === "drop") return outgoing.destroy();
    if (fate === "busy") return outgoing.writeHead(503).end("<Error><Code>SlowDown</Code></Error>");
    if (Array.isArray(fate)) return outgoing.writeHead(fate[0]).end(`<Error><Code>${fate[1]}</Code></Error>`);
    const [answer] = await once(request(endpoint + url, { method, headers }).end(seen.body), "response");
    const body = await buffer(answer);
    if (fate === "lose") return outgoing.destroy();
    outgoing.writeHead(answer.statusCode, answer.headers);
    if (fate === "cut") return outgoing.write(body.subarray(0, body.length / 2), () => outgoing.destroy());
    outgoing.end(fate === "spoil" ? flipped(body, body.length >> 1) : body);
  }
  aimAt(await serve((incoming, outgoing) => pass(incoming, outgoing).catch(() => outgoing.destroy())));
  return log;
}

export const isDownload = ({ method, headers }) => method === "GET" && headers.range !== undefined;
export const codesOf = ({ notices }) => notices.map(({ code }) => code);
export const failure = (call) =>
  call.then(
    () => Promise.reject(new Error("it went through")),
    (error) => error,
  );
