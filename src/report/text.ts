// Wording shared by errors, notices and the commands.

/** Control characters, lone surrogates, line separators, and what reorders or hides text. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Cf}\p{Zl}\p{Zp}]/gu;
const BARE = /^[\p{L}\p{N}\p{M}_./@+=:,%-]+$/u;
const LONGEST_NAME = 400;

/** Replaces each character that could drive a terminal with an escape. Bytes that are not UTF-8 become `\xNN`. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const point = character.codePointAt(0) as number;
    if (point === 10) return "\\n";
    if (point === 9) return "\\t";
    const isByte = point < 0x80 || (point >= 0xdc80 && point <= 0xdcff);
    return isByte ? `\\x${(point & 0xff).toString(16).padStart(2, "0")}` : `\\u{${point.toString(16)}}`;
  });
}

/** A name for use in a sentence: bare if it is plain, else quoted and escaped; shortened if very long. */
export function quote(name: string): string {
  const half = LONGEST_NAME / 2;
  const short = name.length > LONGEST_NAME ? `${name.slice(0, half)}...${name.slice(-half)}` : name;
  return BARE.test(short) ? short : `"${printable(short.replace(/["\\]/g, "\\$&"))}"`;
}

/** The first few names, quoted, and how many more there are. */
export function quoteSome(names: readonly string[], most = 3): string {
  const shown = names.slice(0, most).map(quote).join(", ");
  return names.length > most ? `${shown} and ${formatCount(names.length - most)} more` : shown;
}

/** One word of a command that a person may paste into a shell. */
export function shellWord(word: string): string {
  if (BARE.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  const escaped = word
    .replace(/['\\]/g, "\\$&")
    .replace(UNPRINTABLE, (character) =>
      character.isWellFormed() ? Buffer.from(character).toString("hex").replace(/../g, "\\x$&") : printable(character),
    );
  return `$'${escaped}'`;
}

export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** `1 file`, `2,048 files`. */
export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** Decimal units, as disks are sold: `950 B`, `1.4 MB`, `612 MB`. */
export function formatBytes(bytes: number): string {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let value = bytes;
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return `${unit > 0 && Math.abs(value) < 9.95 ? value.toFixed(1) : Math.round(value)} ${units[unit]}`;
}
