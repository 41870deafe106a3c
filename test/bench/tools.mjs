// The three ways to put a workspace away and get it back. Each script gets the workspace as $1.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { BENCH, PROJECT, sh } from "./measure.mjs";

export const ARCHIVE = `node "${PROJECT}/bin/ws-archive.cjs"`;
export const UNARCHIVE = `node "${PROJECT}/bin/ws-unarchive.cjs"`;
export const FLOOR = `node "${PROJECT}/test/bench/floor.mjs"`;

const TARBALL = 'file="$PWD/out/pipe/$(basename "$1").tar.zst.age"';
const DECRYPT = 'age -d -i "$WS_ARCHIVE_IDENTITY" "$file" | zstd -dq';

export const TOOLS = {
  "ws-archive": {
    folder: join(BENCH, "out/store"),
    init: "true",
  },
  pipe: {
    init: "mkdir out/pipe",
    capture: `${TARBALL}; tar -c -C "$1" . | zstd -q -3 -T0 | age -R recipient.txt >"$file"; sync "$file" out/pipe
      ${DECRYPT} | tar -d -C "$1"`,
    unarchive: `${TARBALL}; mkdir "$1"; ${DECRYPT} | tar -x -C "$1"`,
  },
  restic: {
    folder: join(BENCH, "out/restic"),
    init: "restic init -q",
    archive: `(cd "$1" && restic backup -q --tag "$(basename "$1")" .); restic check -q --read-data; rm -rf "$1"`,
    checkpoint: `cd "$1" && restic backup -q --tag "$(basename "$1")" .`,
    unarchive: `restic restore -q latest --tag "$(basename "$1")" --target "$1"`,
  },
};

/** Empties every store, and makes the one that `tool` needs. The key is made once, outside all timing. */
export function resetStores(tool = TOOLS["ws-archive"]) {
  if (!existsSync(join(BENCH, "key.txt")))
    sh("age-keygen -o key.txt 2>/dev/null; age-keygen -y key.txt >recipient.txt");
  sh(`rm -rf out config; mkdir out; ${tool.init}`);
}
