import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { compressBound, compressor, decompressor, wasmCodec } from "../../src/snapshot/zstd.js";
import { lacks } from "../support/programs.js";
import { noise } from "../support/trees.js";

// The preferred codec is the runtime's own where it has one, and else the addon.
const preferred = { ...(await compressor()), decompress: (await decompressor()).decompress };
const CODECS = { preferred, wasm: await wasmCodec() };
const CONTENTS = [1, 255, 256, 65_791, 65_792, 131_073, 2 << 20].flatMap((size) => [
  noise(size),
  Buffer.alloc(size, "text that repeats "),
]);
const frameOf = (codec, content) => Buffer.concat(codec.compress(content));
const DAMAGED = expect.objectContaining({ code: "DAMAGED" });

describe.each(Object.keys(CODECS))("the %s codec", (name) => {
  const codec = CODECS[name];

  test("writes frames that state their size, and that every codec reads", () => {
    for (const content of CONTENTS) {
      const frame = frameOf(codec, content);
      expect(frame[4] & 0xe0).not.toBe(0);
      expect(frame.length).toBeLessThanOrEqual(compressBound(content.length));
      for (const other of Object.values(CODECS)) {
        expect(content.equals(other.decompress(frame, content.length))).toBe(true);
      }
    }
  });

  test.skipIf(lacks("zstd"))("agrees with the zstd command", () => {
    const zstd = (flags, input) => execFileSync("zstd", flags, { input, maxBuffer: 1 << 26 });
    const frames = CONTENTS.map((content) => frameOf(codec, content));
    expect(zstd(["-d"], Buffer.concat(frames)).equals(Buffer.concat(CONTENTS))).toBe(true);
    for (const content of CONTENTS.slice(-4)) {
      const frame = zstd(["-9", `--stream-size=${content.length}`], content);
      expect(content.equals(codec.decompress(frame, content.length))).toBe(true);
    }
  });

  test("rejects a frame that is cut, or of another size than stated", () => {
    const content = Buffer.concat([noise(200), Buffer.alloc(5000)]);
    const frame = frameOf(codec, content);
    for (let length = 0; length < frame.length; length++) {
      expect(() => codec.decompress(frame.subarray(0, length), content.length)).toThrow(DAMAGED);
    }
    for (const size of [1, content.length - 1, content.length + 1]) {
      expect(() => codec.decompress(frame, size)).toThrow(DAMAGED);
    }
    expect(content.equals(codec.decompress(frame, content.length))).toBe(true);
  });
});
