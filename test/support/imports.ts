// The source's imports, read from its text so that imports of types count too.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PROJECT } from "./sandbox.js";

const SOURCE = join(PROJECT, "src");
const IMPORT = /\b(?:import|export)\b([^;"]*?)\bfrom "([^"]+)"|\bimport\("([^"]+)"\)/g;

/** Each file of the source, by its path below `src/`, with its text. */
export const sources = new Map(
  readdirSync(SOURCE, { recursive: true })
    .filter((file) => file.endsWith(".ts") && !file.endsWith(".d.ts"))
    .sort()
    .map((file) => [file, readFileSync(join(SOURCE, file), "utf8")]),
);

/** Every import of one of the source's files: `{ from, to, names }`. `names` leaves out types. */
export const imports = [...sources].flatMap(([from, text]) =>
  [...text.matchAll(IMPORT)].flatMap(([, clause = "", fixed, lazy]) => {
    const specifier = fixed ?? lazy;
    if (!specifier.startsWith(".")) return [];
    const to = join(dirname(from), specifier.replace(/\.js$/, ".ts"));
    const values = clause.replace(/^ type \{[^}]*\}|\btype \w+| as \w+/g, "");
    return { from, to, names: lazy ? ["*"] : (values.match(/\w+|\*/g) ?? []) };
  }),
);

/** A chain of imports that leads back to its start, if there is one. */
export function findCycle(edges) {
  const settled = new Set();
  function visit(file, trail) {
    if (trail.includes(file)) return [...trail.slice(trail.indexOf(file)), file];
    if (settled.has(file)) return undefined;
    for (const { to } of edges.filter(({ from }) => from === file)) {
      const cycle = visit(to, [...trail, file]);
      if (cycle) return cycle;
    }
    settled.add(file);
  }
  return edges.map(({ from }) => visit(from, [])).find(Boolean);
}
