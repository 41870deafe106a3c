// Lays out tables and sentences for the width of a terminal.

/** How a column gives way in a narrow terminal. One title behaves alike in every table. */
interface Give {
  /** It is not made narrower than this while any other column can be left out. */
  least: number;
  /** The part of a cell that goes. An id is needed whole: the rest of its row moves to the next line. */
  cut: "end" | "start" | "row";
  /** Columns with a rank are left out when narrowing is not enough, the lowest first. */
  rank?: number;
}

const GIVES: Record<string, Give> = {
  WORKSPACE: { least: 24, cut: "row" },
  SNAPSHOT: { least: 13, cut: "row" },
  WORKTREE: { least: 20, cut: "start" },
  FILE: { least: 24, cut: "start" },
  FOLDER: { least: 24, cut: "start" },
  WORK: { least: 12, cut: "end" },
  PATH: { least: 20, cut: "start", rank: 1 },
  MESSAGE: { least: 16, cut: "end", rank: 2 },
  BRANCH: { least: 10, cut: "end", rank: 3 },
};
const OTHERS: Give = { least: 20, cut: "end" };
const GAP = 2;
const NARROWEST = 4;

interface Column extends Give {
  index: number;
  full: number;
  width: number;
}

/** The lines of a table whose first row is its heading. None is wider than `room`. */
export function layOutTable(rows: string[][], right: string[], room: number): string[] {
  const heading = rows[0] as string[];
  const columns = chooseWidths(
    heading.map((title, index): Column => {
      const give = GIVES[title] ?? OTHERS;
      const full = rows.reduce((most, row) => Math.max(most, widthOf(row[index] ?? "")), 0);
      return { ...give, index, full, width: Math.min(full, give.least) };
    }),
    room,
  );
  return rows.flatMap((row) => {
    const lines: string[] = [];
    let [line, offset] = ["", 0];
    for (const { index, width, cut } of columns) {
      const cell = shorten(row[index] ?? "", cut === "row" ? room - offset : width, cut);
      const spare = width - widthOf(cell);
      offset += width + GAP;
      if (spare < 0) lines.push(line + cell);
      const padded = right.includes(heading[index] as string) ? blanks(spare) + cell : cell + blanks(spare);
      line = spare < 0 ? blanks(offset) : line + padded + blanks(GAP);
    }
    return [...lines, line.trimEnd()].filter((text) => text !== "");
  });
}

/** Breaks a sentence between words. A word that is wider than `room` stays whole. */
export function wrap(text: string, room: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.at(-1);
    if (last !== undefined && widthOf(`${last} ${word}`) <= room) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

function chooseWidths(all: Column[], room: number): Column[] {
  let columns = all;
  const spare = (): number => room - columns.reduce((sum, { width }) => sum + width + GAP, -GAP);
  // In a table of files, the path is what each row is about.
  const hasName = all.some(({ cut }) => cut === "row");
  const optional = all.filter(({ rank, cut }) => rank !== undefined && (hasName || cut !== "start"));
  for (const column of optional.sort((a, b) => (a.rank as number) - (b.rank as number))) {
    if (spare() < 0) columns = columns.filter((other) => other !== column);
  }
  while (spare() < 0) {
    const widest = columns.reduce((a, b) => (b.width > a.width ? b : a));
    if (widest.width > NARROWEST) widest.width--;
    else if (columns.length > 1) columns = columns.slice(0, -1);
    else break;
  }
  for (const column of columns) {
    const isWorthIt = column.cut === "row" || room === Number.POSITIVE_INFINITY;
    if (isWorthIt && column.full - column.width <= spare()) column.width = column.full;
  }
  for (let short = columns; spare() > 0 && short.length > 0; ) {
    short = columns.filter(({ width, full, cut }) => width < full && cut !== "row");
    for (const column of short.slice(0, spare())) column.width++;
  }
  return columns;
}

function shorten(text: string, width: number, cut: Give["cut"]): string {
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
