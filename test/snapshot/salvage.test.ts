import { randomBytes } from "node:crypto";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createEncryptor, openCutPayload } from "../../src/snapshot/payload.js";
import { salvageFrame, Wreck } from "../../src/snapshot/salvage.js";
import { compressor } from "../../src/snapshot/zstd.js";
import { scratch } from "../support/sandbox.js";

test("wherever a file is cut or spoiled, only bytes under a matching tag count as authentic", async () => {
  const [key, content, file] = [randomBytes(16), randomBytes(300_000), join(scratch(), "payload")];
  const encryptor = createEncryptor(key);
  const frame = Buffer.concat((await compressor()).compress(content));
  const whole = Buffer.concat([encryptor.nonce, ...encryptor.push(frame), ...encryptor.finish()]);
  async function scan(bytes) {
    writeFileSync(file, bytes);
    const fd = openSync(file, "r");
    const found = await salvageFrame(new Wreck(openCutPayload(fd, 0, key)), 0).finally(() => closeSync(fd));
    expect(found.content.subarray(0, found.authentic).equals(content.subarray(0, found.authentic))).toBe(true);
    return found;
  }
  expect((await scan(whole)).authentic).toBe(content.length);
  for (const at of [1000, 140_000, 280_000, whole.length - 20]) {
    const spoiled = Buffer.from(whole);
    spoiled[at] ^= 1;
    expect((await scan(spoiled)).authentic).toBeLessThan(at);
    const { sound, authentic } = await scan(whole.subarray(0, at));
    expect(authentic).toBeLessThanOrEqual(at - (at % 65_552));
    expect(sound).toBeGreaterThan(authentic);
  }
});
