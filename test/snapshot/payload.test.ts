import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Decrypter, Encrypter } from "age-encryption";
import fc from "fast-check";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { generateKey, makeHeader, openHeader } from "../../src/keys/age.js";
import { lacks } from "../support/programs.js";
import { scratch } from "../support/sandbox.js";

const CHUNK = 65536;
const SEALED = CHUNK + 16;
const SIZES = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK, 3 * CHUNK - 1, 16 * CHUNK, 17 * CHUNK + 5];
const DAMAGED = expect.objectContaining({ code: "DAMAGED" });
const { secret, recipient } = await generateKey();

describe.each(["native", "fallback"])("with the %s cipher", (cipher) => {
  let payloads: typeof import("../../src/snapshot/payload.js");
  beforeAll(async () => {
    vi.resetModules();
    vi.doUnmock("node:crypto");
    if (cipher === "fallback") {
      const lacking = { getCiphers: () => [], createCipheriv: undefined, createDecipheriv: undefined };
      vi.doMock("node:crypto", async (original) => ({ ...(await original()), ...lacking }));
    }
    payloads = await import("../../src/snapshot/payload.js");
  });

  async function encrypt(...parts) {
    const { header, fileKey } = await makeHeader([recipient]);
    const encryptor = payloads.createEncryptor(fileKey);
    const pieces = parts.flatMap((part) => {
      const shared = new Uint8Array(new SharedArrayBuffer(part.length + 1), 1);
      shared.set(part);
      const pushed = encryptor.push(shared);
      shared.fill(0xaa);
      return pushed;
    });
    return Buffer.concat([header, encryptor.nonce, ...pieces, ...encryptor.finish()]);
  }

  /** A function that puts bytes into one open file, and returns its descriptor. */
  function slot() {
    const path = join(scratch(), "file.age");
    const fd = openSync(path, "w+");
    onTestFinished(() => closeSync(fd));
    return (bytes) => {
      writeFileSync(path, bytes);
      return fd;
    };
  }

  async function open(fd, how = payloads.openPayload) {
    const header = payloads.readHeader(fd);
    return structuredClone(how(fd, header.length, await openHeader(header, [{ secret }])));
  }

  function read(payload, offset = 0, length = payload.size) {
    const into = Buffer.alloc(length);
    payloads.readPayload(payload, offset, into);
    return into;
  }

  test.each(SIZES)("%i bytes go both ways with the package", async (size) => {
    const plain = randomBytes(size);
    const decrypter = new Decrypter();
    decrypter.addIdentity(secret);
    expect(plain.equals(await decrypter.decrypt(await encrypt(plain)))).toBe(true);
    const encrypter = new Encrypter();
    encrypter.addRecipient(recipient);
    expect(plain.equals(read(await open(slot()(await encrypter.encrypt(plain)))))).toBe(true);
  });

  test.skipIf(lacks("age")).each(SIZES)("%i bytes go both ways with the age command", async (size) => {
    const plain = randomBytes(size);
    const key = join(scratch(), "key");
    writeFileSync(key, secret);
    const age = (args, input) => execFileSync("age", args, { input, maxBuffer: 1 << 24 });
    expect(plain.equals(age(["-d", "-i", key], await encrypt(plain)))).toBe(true);
    expect(plain.equals(read(await open(slot()(age(["-r", recipient], plain)))))).toBe(true);
  });

  test("any split into pushes reads back in any range", async () => {
    const put = slot();
    const source = randomBytes(40 * CHUNK);
    const nearBoundary = (most) =>
      fc.tuple(fc.nat(most), fc.integer({ min: -2, max: 2 })).map(([n, by]) => Math.max(0, n * CHUNK + by));
    const length = fc.oneof(nearBoundary(4), fc.nat(2 * CHUNK));
    const place = fc.oneof(nearBoundary(24), fc.nat(24 * CHUNK));
    const property = fc.asyncProperty(fc.array(length, { maxLength: 9 }), place, place, async (lengths, a, b) => {
      let size = 0;
      const parts = lengths.map((n) => {
        size += n;
        return source.subarray(size - n, size);
      });
      const payload = await open(put(await encrypt(...parts)));
      const [from, to] = [Math.min(a, b, size), Math.min(Math.max(a, b), size)];
      expect(payload.size).toBe(size);
      expect(read(payload, from, to - from).equals(source.subarray(from, to))).toBe(true);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test("a range outside is damage", async () => {
    const payload = await open(slot()(await encrypt(randomBytes(10))));
    for (const offset of [-1, 6, 0.5, Number.NaN, 2 ** 53]) expect(() => read(payload, offset, 5)).toThrow(DAMAGED);
  });

  test("a cut is damage, and the whole chunks before it can be saved", async () => {
    const put = slot();
    const plain = randomBytes(3 * CHUNK);
    const file = await encrypt(plain);
    const start = file.length - 3 * SEALED;
    for (let cut = 0; cut <= start; cut++) await expect(open(put(file.subarray(0, cut)))).rejects.toEqual(DAMAGED);
    for (const kept of [0, 1, 15, 16, 17, SEALED - 1, SEALED, SEALED + 16, 2 * SEALED, 3 * SEALED - 1]) {
      const fd = put(file.subarray(0, start + kept));
      await expect(open(fd)).rejects.toEqual(DAMAGED);
      const saved = read(await open(fd, payloads.openCutPayload));
      expect(saved.equals(plain.subarray(0, Math.floor(kept / SEALED) * CHUNK))).toBe(true);
    }
  });

  test("bytes after the end are damage, though nothing is lost", async () => {
    const plain = randomBytes(2 * CHUNK);
    const fd = slot()(Buffer.concat([await encrypt(plain), Buffer.alloc(16)]));
    await expect(open(fd)).rejects.toEqual(DAMAGED);
    expect(read(await open(fd, payloads.openCutPayload)).equals(plain)).toBe(true);
  });

  test("a flipped bit costs its own chunk and no other", async () => {
    const put = slot();
    const plain = randomBytes(2 * CHUNK + 100);
    const file = await encrypt(plain);
    const start = file.length - plain.length - 3 * 16;
    for (const at of [0, CHUNK - 1, CHUNK, SEALED - 1, SEALED, 2 * SEALED - 1]) {
      const flipped = Buffer.from(file);
      flipped[start + at] ^= 4;
      const payload = await open(put(flipped));
      for (const index of [0, 1, 2]) {
        const part = () => read(payload, index * CHUNK, 100);
        if (index === Math.floor(at / SEALED)) expect(part).toThrow(DAMAGED);
        else expect(part()).toEqual(plain.subarray(index * CHUNK, index * CHUNK + 100));
      }
    }
    for (const at of [start - 16, start - 1, start + 2 * SEALED, file.length - 1]) {
      const flipped = Buffer.from(file);
      flipped[at] ^= 1;
      await expect(open(put(flipped))).rejects.toEqual(DAMAGED);
    }
  });

  test("chunks that changed places are damage", async () => {
    const file = await encrypt(randomBytes(3 * CHUNK));
    const chunk = (n) => file.subarray(file.length - (3 - n) * SEALED).subarray(0, SEALED);
    const payload = await open(slot()(Buffer.concat([file.subarray(0, -3 * SEALED), chunk(1), chunk(0), chunk(2)])));
    expect(() => read(payload, 0, 1)).toThrow(DAMAGED);
  });

  test("a header is found whatever its length, and anything else is damage", () => {
    const put = slot();
    const version = "age-encryption.org/v1\n";
    const lengths = fc.oneof(fc.integer({ min: 4010, max: 4100 }), fc.nat(300_000));
    const found = fc.property(lengths, fc.uint8Array(), (length, rest) => {
      const header = Buffer.from(`${version}${"A".repeat(length)}\n--- ${"B".repeat(43)}\n`);
      expect(header.equals(payloads.readHeader(put(Buffer.concat([header, rest]))))).toBe(true);
    });
    fc.assert(found, { seed: 2 });
    const refused = fc.property(fc.uint8Array(), (bytes) => {
      expect(() => payloads.readHeader(put(bytes))).toThrow(DAMAGED);
    });
    fc.assert(refused, { seed: 3 });
    expect(() => payloads.readHeader(put(`${version}${"A".repeat(2 << 20)}\n--- B\n`))).toThrow(DAMAGED);
  });

  test("one file key never gets the same nonce twice", () => {
    const fileKey = randomBytes(16);
    expect(payloads.createEncryptor(fileKey).nonce).not.toEqual(payloads.createEncryptor(fileKey).nonce);
  });
});
