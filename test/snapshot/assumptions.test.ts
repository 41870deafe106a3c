// What the source assumes of two pinned packages beyond their documentation. Run this before raising either pin.
import { buffer } from "node:stream/consumers";
import { Decrypter } from "age-encryption";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { extendHeader, generateKey, makeHeader } from "../../src/keys/age.js";
import { blankEntry } from "../../src/snapshot/entry.js";
import { createEncryptor } from "../../src/snapshot/payload.js";
import { memberHeader } from "../../src/snapshot/tar.js";

test.each([
  ["file", "files/a.txt", undefined],
  ["file", `files/${"d".repeat(90)}/${"n".repeat(90)}`, undefined],
  ["symlink", "files/link", "../target"],
  ["fifo", "files/pipe", undefined],
])("tar-stream's private encoder gives the header of its public one: %s %s", async (type, path, target) => {
  const owner = { mode: 0o640, uid: 1000, gid: 100 };
  const tar = pack();
  tar.entry({ name: path, type, linkname: target, mtime: new Date(1.7e12), ...owner }, "");
  tar.finalize();
  const ours = memberHeader({ ...blankEntry(path, type), target, mtime: 1.7e15, ...owner });
  expect(ours).toEqual((await buffer(tar)).subarray(0, 512));
});

test("age-encryption opens a payload that was encrypted with the file key we saw, under a new and an extended header", async () => {
  const [first, second] = [await generateKey(), await generateKey()];
  const seal = await makeHeader([first.recipient]);
  const extended = await extendHeader(seal, second.recipient);
  const encryptor = createEncryptor(seal.fileKey);
  const payload = [encryptor.nonce, ...encryptor.push(Buffer.from("text")), ...encryptor.finish()];
  for (const [{ header }, { secret }] of [
    [seal, first],
    [extended, first],
    [extended, second],
  ]) {
    const decrypter = new Decrypter();
    decrypter.addIdentity(secret);
    expect(await decrypter.decrypt(Buffer.concat([header, ...payload]), "text")).toBe("text");
  }
});
