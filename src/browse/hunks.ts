// The hunks of a unified diff. Text is held as Latin-1, a character for each byte, so no encoding is assumed.
import { structuredPatch } from "diff";
import type { Job } from "../system/threads/job.js";

export interface Hunks {
  text: string;
  added: number;
  removed: number;
}

/** Past either limit, one hunk replaces the whole file: longer to read, and just as right. */
const MOST_LINES = 300_000;
const MOST_MS = 3000;

export const hunksJob: Job<{ before: string; after: string }, Hunks> = {
  name: "hunks",
  run({ before, after }) {
    const [removed, added] = [countLines(before), countLines(after)];
    const isComparable = removed > 0 && added > 0 && removed + added <= MOST_LINES;
    const patch = isComparable && structuredPatch("", "", before, after, "", "", { context: 3, timeout: MOST_MS });
    if (!patch) return { text: heading(1, removed, 1, added) + mark("-", before) + mark("+", after), added, removed };
    const count = (sign: string): number =>
      patch.hunks.reduce((sum, { lines }) => sum + lines.filter((line) => line[0] === sign).length, 0);
    const texts = patch.hunks.map(
      ({ oldStart, oldLines, newStart, newLines, lines }) =>
        `${heading(oldStart, oldLines, newStart, newLines)}${lines.join("\n")}\n`,
    );
    return { text: texts.join(""), added: count("+"), removed: count("-") };
  },
};

function countLines(text: string): number {
  let count = text === "" || text.endsWith("\n") ? 0 : 1;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

function heading(oldStart: number, oldLines: number, newStart: number, newLines: number): string {
  const range = (start: number, lines: number): string =>
    lines === 1 ? `${start}` : `${lines === 0 ? start - 1 : start},${lines}`;
  return `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@\n`;
}

function mark(sign: string, text: string): string {
  if (text === "") return "";
  const marked = sign + text.replaceAll("\n", `\n${sign}`);
  return text.endsWith("\n") ? marked.slice(0, -1) : `${marked}\n\\ No newline at end of file\n`;
}
