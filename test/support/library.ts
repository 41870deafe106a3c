// The library, called in this process on a sandbox's store.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { createArchiver, WsArchiveError } from "../../src/index.js";
import { fingerprint } from "./fingerprint.js";
import { scratch } from "./sandbox.js";
import { plant } from "./trees.js";

export const archiverOf = ({ store, identity }) => createArchiver({ store, identity, config: false });

/** Like a sandbox, but `ws` is a plain folder that holds `tree`, and there is no git. */
export function plainBox(tree = {}) {
  const root = scratch();
  const box = { root, ws: join(root, "trees/plain"), store: join(root, "store"), identity: join(root, "keys/key") };
  plant(box.ws, tree);
  return box;
}

/** Archives and restores `ws`, and expects it to go and to come back the same. Gives both results. */
export async function roundTrip(box, options = { plain: true }) {
  const archiver = archiverOf(box);
  const before = fingerprint(box.ws);
  const archived = await archiver.archive({ path: box.ws, ...options });
  expect(archived).toMatchObject({ status: "archived", leftovers: [] });
  expect(existsSync(box.ws)).toBe(false);
  const restored = await archiver.unarchive({ workspace: archived.workspaceId });
  expect(fingerprint(box.ws)).toEqual(before);
  expect(litter(box)).toEqual([]);
  return { archived, restored };
}

/** The error of a call that must fail. */
export async function failureOf(call) {
  const outcome = await call.catch((error) => error);
  // The built library has a class of its own.
  if (outcome?.constructor.name !== "WsArchiveError") expect(outcome).toBeInstanceOf(WsArchiveError);
  return outcome;
}

export const noticeOf = ({ notices }, code) => notices.find((notice) => notice.code === code);

/** What only an unfinished operation leaves, beside the workspace or in the store. */
export function litter({ root, ws, store }) {
  const names = (folder, recursive) => (existsSync(folder) ? readdirSync(folder, { recursive }) : []);
  const hidden = [...names(root), ...names(join(ws, ".."))].filter((name) => name.startsWith(".ws-"));
  return [...hidden, ...names(store, true).filter((name) => /\.(partial|tmp)$|^journals\/./.test(name))];
}
