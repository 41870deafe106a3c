import workerSource from "embedded:worker";
import { expect, test } from "vitest";
import { rootAreas } from "../../src/snapshot/manifest.js";
import { entryWire } from "../../src/snapshot/wire.js";
import { Pool } from "../../src/system/threads/pool.js";
import { measure, Space } from "../../src/tree/measure.js";
import { walk } from "../../src/tree/walk.js";
import { sandbox } from "../support/sandbox.js";

const TREE = `mkdir top; cd top; mkdir -p wide node_modules/p{1..30}/{lib/deep,node_modules/q} empty; ln -s wide link
  (cd wide; seq 4500 | xargs touch); touch node_modules/p{1..30}/{package.json,lib/deep/{1..20},node_modules/q/x}`;

test("runs from several threads add up to the tree: each entry once, depth first and by name", async () => {
  const box = sandbox();
  box.sh(TREE, box.root);
  const top = `${box.root}/top`;
  const inOrder = box.sh("find . | tr / '\\001' | LC_ALL=C sort | tr '\\001' / | sed s/./files/", top).split("\n");
  const pool = new Pool(workerSource, entryWire, 3);
  await pool.use(async () => {
    const { entries } = await walk({ pool }, rootAreas([top]), true);
    expect(entries.map(({ path }) => path)).toEqual(inOrder);

    const skipping = await walk({ pool }, rootAreas([top]), false, new Map([["files/wide", "huge"]]));
    expect(skipping.entries).toHaveLength(inOrder.length - 4501);
    expect(skipping.leftOut).toEqual([{ path: "files/wide", reason: "huge" }]);

    const sample = { names: /^package\.json$/, inodes: new Set(), except: [] };
    const measured = await measure({ pool }, [top], { skipped: [], stopAt: [".git"], sample }, new Space());
    const listed = measured.entries.filter(({ type }) => type !== "folder");
    const unlisted = measured.samples.reduce((sum, { more }) => sum + more, 0);
    const files = entries.filter(({ type }) => type !== "folder").length;
    expect([measured.files, listed.length + unlisted, unlisted > 400]).toEqual([files, files, true]);
    expect(measured.samples.flatMap((one) => one.listed).filter((entry) => !listed.includes(entry))).toEqual([]);
  });
});
