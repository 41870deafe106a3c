// A sandbox with several workspaces in its store, and ways to damage what is there.
import { createCipheriv, createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { createArchiver } from "../../src/index.js";
import { snapshotsHeldBy } from "./refs.js";
import { sandbox } from "./sandbox.js";

export const MIB = 1 << 20;

/** Bytes that do not compress, the same for the same seed. */
export function noise(seed, length) {
  const key = createHash("sha256").update(String(seed)).digest();
  return createCipheriv("aes-256-ctr", key, Buffer.alloc(16)).update(Buffer.alloc(length));
}

/** Inverts bytes of a file. A negative position counts from its end. */
export function spoil(file, position, length = 1) {
  const bytes = fs.readFileSync(file);
  const start = position < 0 ? bytes.length + position : position;
  for (let at = start; at < start + length; at++) bytes[at] ^= 0xff;
  fs.writeFileSync(file, bytes);
}

export function cut(file, bytes) {
  fs.truncateSync(file, fs.statSync(file).size - bytes);
}

export const codesOf = ({ notices }) => notices.map(({ code }) => code);

export function stockedStore(config) {
  const box = sandbox();
  const configFile = join(box.home, ".config/ws-archive/config.json");
  if (config) {
    fs.mkdirSync(join(configFile, ".."), { recursive: true });
    fs.writeFileSync(configFile, JSON.stringify(config));
  }
  const where = { store: box.store, identity: box.identity, config: config ? configFile : false };
  const archiver = createArchiver(where);

  /** A new worktree with work in it; with `packages`, also 18 MiB of dependencies that depend only on that seed. */
  function worktree(name, packages) {
    const path = join(box.root, "trees", name);
    box.sh(`git worktree add -q -b ${name} "${path}"; cd "${path}"; mess`, box.repo);
    for (let index = 0; packages !== undefined && index < 18; index++) {
      fs.mkdirSync(join(path, `node_modules/p${index}`), { recursive: true });
      fs.writeFileSync(join(path, `node_modules/p${index}/addon.node`), noise(`${packages} ${index}`, MIB));
      fs.writeFileSync(join(path, `node_modules/p${index}/LICENSE`), "the same in every package\n");
    }
    return path;
  }

  const archive = (path, options) => archiver.archive({ path, workspaceId: path.split("/").at(-1), ...options });

  function layers() {
    const folder = join(box.store, "shared");
    return fs.existsSync(folder) ? fs.readdirSync(folder).map((name) => join(folder, name)) : [];
  }

  /** The ids of the snapshots that the repository holds a ref for, and the names of refs that none needs. */
  const refs = () =>
    box
      .sh("git for-each-ref --format='%(refname:lstrip=2)' refs/ws-archive", box.repo)
      .split("\n")
      .filter(Boolean)
      .flatMap((name) => {
        const ids = snapshotsHeldBy(box.store, name);
        return ids.length > 0 ? ids : name;
      })
      .sort();
  const recordFile = (id) => join(box.store, "records", `${id}.json`);

  function editRecord(id, change) {
    const record = JSON.parse(fs.readFileSync(recordFile(id), "utf8"));
    change(record);
    fs.writeFileSync(recordFile(id), JSON.stringify(record));
  }

  return { ...box, where, archiver, worktree, archive, layers, refs, recordFile, editRecord };
}
