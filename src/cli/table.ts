// Lays out tables and sentences for the width of a terminal.

/** How a column gives way in a narrow terminal. One title behaves alike in every table. */
interface Give {
  /** It is not made narrower than this while any other column can be left out. */
  least: number;
  /**
   * What becomes of a cell that is too wide. It loses its `end` or its `start`; or a `list` or `words` wrap;
   * or it is an `id`, which is needed whole, and the rest of its row moves down.
   */
  cut: "end" | "start" | "list" | "words" | "id";
  /** Columns with a rank are left out when narrowing is not enough, the lowest first. */
  rank?: number;
}

const GIVES: Record<string, Give> = {
  WORKSPACE: { least: 22, cut: "id" },
  WORKTREE: { least: 16, cut: "id" },
  FILE: { least: 24, cut: "start" },
  FOLDER: { least: 24, cut: "start" },
  WORK: { least: 14, cut: "list" },
  STATE: { least: 11, cut: "list" },
  OUTCOME: { least: 12, cut: "list" },
  "GOES WITH IT": { least: 28, cut: "list" },
  PATH: { least: 20, cut: "start", rank: 1 },
  BY: { least: 5, cut: "end", rank: 2 },
  BRANCH: { least: 10, cut: "end", rank: 3 },
  SIZE: { least: 20, cut: "end", rank: 4 },
  CHANGES: { least: 24, cut: "words" },
  MESSAGE: { least: 14, cut: "end", rank: 5 },
  SNAPSHOT: { least: 13, cut: "id", rank: 6 },
};
const OTHERS: Give = { least: 20, cut: "end" };
const GAP = 2;
const NARROWEST = 4;

interface Column extends Give {
  index: number;
  full: number;
  width: number;
  isRight: boolean;
}

/** The lines of a table whose first row is its heading. None is wider than `room`. */
export function layOutTable(rows: string[][], right: string[], room: number): string[] {
  const all = (rows[0] as string[]).map((title, index): Column => {
    const give = GIVES[title] ?? OTHERS;
    const full = rows.reduce((most, row) => Math.max(most, widthOf(row[index] ?? "")), 0);
    return { ...give, index, full, width: Math.min(full, give.least), isRight: right.includes(title) };
  });
  const columns = chooseWidths(chooseColumns(all, rows, room), room);
  return rows.flatMap((row) => layOutRow(row, columns, room));
}

/** Breaks a sentence between words. A word that is wider than `room` stays whole. */
export function wrap(text: string, room: number, between = / /): string[] {
  const lines: string[] = [];
  for (const word of text.split(between)) {
    const last = lines.at(-1);
    if (last !== undefined && widthOf(`${last} ${word}`) <= room) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

function chooseColumns(all: Column[], rows: string[][], room: number): Column[] {
  if (spareOf(all, room, "full") >= 0) return all;
  const filled = all.filter(({ index }) => rows.some((row, at) => at > 0 && row[index]));
  // The first column says what each row is about; in a table of files, the path does.
  const hasId = filled.some(({ cut }) => cut === "id");
  const optional = filled.filter(({ rank, index, cut }) => rank && index > 0 && (hasId || cut !== "start"));
  const kept = filled.filter((column) => !optional.includes(column));
  for (const column of optional.sort((a, b) => (b.rank as number) - (a.rank as number))) {
    if (spareOf([...kept, column], room) >= 0) kept.push(column);
  }
  return filled.filter((column) => kept.includes(column));
}

function chooseWidths(columns: Column[], room: number): Column[] {
  const spare = (): number => spareOf(columns, room);
  while (spare() < 0) {
    const widest = columns.reduce((a, b) => (b.width > a.width ? b : a));
    if (widest.width > NARROWEST) widest.width--;
    else if (columns.length > 1) columns.pop();
    else break;
  }
  const fitsWhole = spareOf(columns, room, "full") >= 0;
  for (const column of columns) {
    if (fitsWhole || (column.cut === "id" && column.full - column.width <= spare())) column.width = column.full;
  }
  for (let short = columns; spare() > 0 && short.length > 0; ) {
    short = columns.filter(({ width, full, cut }) => width < full && cut !== "id");
    for (const column of short.slice(0, spare())) column.width++;
  }
  return columns;
}

function spareOf(columns: Column[], room: number, size: "width" | "full" = "width"): number {
  return room - columns.reduce((sum, column) => sum + column[size] + GAP, -GAP);
}

function layOutRow(row: string[], columns: Column[], room: number): string[] {
  const lines: string[] = [];
  let [top, offset] = [0, 0];
  for (const { index, width, cut, isRight } of columns) {
    const cell = row[index] ?? "";
    const parts = cut === "list" ? wrap(cell, width, /(?<=,) | (?=\()/) : cut === "words" ? wrap(cell, width) : [cell];
    for (const [down, part] of parts.entries()) {
      const text = shorten(part, cut === "id" ? room - offset : width, cut);
      const line = lines[top + down] ?? "";
      lines[top + down] = line + blanks(offset + (isRight ? width - widthOf(text) : 0) - widthOf(line)) + text;
    }
    if (cut === "id" && widthOf(cell) > width) top++;
    offset += width + GAP;
  }
  return lines.map((line) => line.trimEnd()).filter((line) => line !== "");
}

export function shorten(text: string, width: number, cut: Give["cut"]): string {
  if (widthOf(text) <= width) return text;
  // No character is wider than two columns, but many have no width at all.
  const characters = cut === "start" ? [...text].slice(-2 * width) : [...text].slice(0, 2 * width);
  while (characters.length > 0 && widthOf(characters.join("")) >= width)
    characters[cut === "start" ? "shift" : "pop"]();
  return cut === "start" ? `…${characters.join("")}` : `${characters.join("")}…`;
}

/** string-width is slow to load, and most text does not need it. */
function widthOf(text: string): number {
  return /^[ -~…]*$/.test(text)
    ? text.length
    : (require("string-width") as typeof import("string-width")).default(text);
}

function blanks(count: number): string {
  return " ".repeat(Math.max(0, count));
}
