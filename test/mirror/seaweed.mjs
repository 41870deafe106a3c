// A SeaweedFS server of the tests' own, on loopback, with its data in a temporary folder.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CreateBucketCommand, GetObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";

export const BUCKET = "mirror";
const CREDENTIALS = { accessKeyId: "test-access-key", secretAccessKey: "test-secret-key" };
const PORTS = ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);

/** All that the SDK needs to reach `endpoint`, and nothing else. */
export function environmentFor(endpoint) {
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
    AWS_REGION: "us-east-1",
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  };
}

export function clientFor(endpoint) {
  return new S3Client({ endpoint, region: "us-east-1", credentials: CREDENTIALS, forcePathStyle: true });
}

/** Starts a server that has the bucket. After `kill`, `start` brings it back with the same data and ports. */
export async function startSeaweed() {
  if (spawnSync("weed", ["version"]).status !== 0) {
    throw new Error("weed is not on PATH: micromamba create -y -p DIR -c conda-forge seaweedfs, then add DIR/bin");
  }
  const folder = mkdtempSync(join(tmpdir(), "ws-seaweed-"));
  const credentials = [{ accessKey: CREDENTIALS.accessKeyId, secretKey: CREDENTIALS.secretAccessKey }];
  const identities = [{ name: "test", credentials, actions: ["Admin", "Read", "Write", "List"] }];
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));
  const ports = await freePorts(PORTS.length);
  const endpoint = `http://127.0.0.1:${ports[PORTS.indexOf("s3.port")]}`;
  const args = [
    ...["server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"],
    ...PORTS.map((name, index) => `-${name}=${ports[index]}`),
    ...[`-dir=${folder}`, `-s3.config=${folder}/s3.json`, "-volume.max=32", "-master.volumeSizeLimitMB=256"],
    ...[`-filer.localSocket=${folder}/filer.sock`, `-s3.localSocket=${folder}/s3.sock`, "-volume.minFreeSpace=0"],
  ];
  const log = join(folder, "log");
  let child;
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const killNow = () => child.kill("SIGKILL");

  async function start() {
    const output = openSync(log, "a");
    child = spawn("weed", args, { cwd: folder, stdio: ["ignore", output, output] });
    process.once("exit", killNow);
    for (let tries = 0; !(await isReady(endpoint)); tries++) {
      if (!isRunning() || tries === 400) throw new Error(`weed did not start:\n${readFileSync(log, "utf8")}`);
      await sleep(250);
    }
  }

  async function kill() {
    process.off("exit", killNow);
    if (isRunning()) await Promise.all([once(child, "exit"), killNow()]);
  }

  async function stop() {
    await kill();
    rmSync(folder, { recursive: true, force: true });
  }

  await start().catch((error) => stop().then(() => Promise.reject(error)));
  return { endpoint, start, kill, stop };
}

export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** The port opens well before a volume can be written. */
async function isReady(endpoint) {
  const client = clientFor(endpoint);
  const object = { Bucket: BUCKET, Key: "ready" };
  try {
    await client.send(new CreateBucketCommand({ Bucket: BUCKET })).catch(() => undefined);
    await client.send(new PutObjectCommand({ ...object, Body: Buffer.alloc(4096) }));
    await (await client.send(new GetObjectCommand(object))).Body.transformToByteArray();
    return true;
  } catch {
    return false;
  } finally {
    client.destroy();
  }
}
