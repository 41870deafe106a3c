// The progress bar, drawn on stderr when that is a terminal.
import { basename } from "node:path";
import type { Progress } from "../index.js";
import { formatBytes, formatCount, printable } from "../report/text.js";
import { shorten } from "./table.js";

export interface ProgressBar {
  update(progress: Progress): void;
  clear(): void;
}

const REDRAW_MS = 100;
const BAR_WIDTH = 20;
const ERASE_LINE = "\r\x1b[K";

export function createProgressBar(): ProgressBar | undefined {
  const { stderr } = process;
  if (!stderr.isTTY || process.env.TERM === "dumb") return undefined;
  let step = { phase: "", began: 0 };
  let drawnAt: number | undefined;
  return {
    update(progress) {
      const now = performance.now();
      const isNew = progress.phase !== step.phase || progress.files + progress.bytes === 0;
      if (isNew) step = { phase: progress.phase, began: now };
      else if (drawnAt !== undefined && now - drawnAt < REDRAW_MS) return;
      drawnAt = now;
      const name = progress.path === undefined ? "" : `  ${printable(basename(progress.path))}`;
      const line = describeProgress(progress, now - step.began) + name;
      stderr.write(ERASE_LINE + shorten(line, (stderr.columns || 80) - 1, "end"));
    },
    clear() {
      if (drawnAt !== undefined) stderr.write(ERASE_LINE);
      drawnAt = undefined;
    },
  };
}

export function describeProgress({ phase, files, bytes, totalFiles, totalBytes }: Progress, elapsedMs: number): string {
  if (totalFiles + totalBytes === 0) return `${phase} ${formatCount(files)} files`;
  // A file costs about as much time as 16 kB of content.
  const share = (bytes + files * 16_000) / (totalBytes + totalFiles * 16_000);
  const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "-");
  const seconds = Math.ceil((elapsedMs / 1000) * (1 / share - 1));
  const left = share > 0 ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}` : "-:--";
  const sizes = totalBytes > 0 ? `${formatBytes(bytes)}/${formatBytes(totalBytes)}, ` : "";
  const counts = `${sizes}${formatCount(files)}/${formatCount(totalFiles)} files`;
  return `${phase} [${bar}] ${counts}, ${left} left`;
}
