/** The ways in which editors and shells save the same text. */
export const SAVED_AS = {
  plain: (text) => Buffer.from(text),
  "CRLF and a byte order mark": (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`),
  "CR alone": (text) => Buffer.from(text.replaceAll("\n", "\r")),
  "no final newline": (text) => Buffer.from(text.trimEnd()),
  "indented among blank lines": (text) => Buffer.from(`\n\u00a0 ${text.replaceAll("\n", " \t\n\n  ")}`),
  "UTF-16 from PowerShell": (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  "UTF-16, big-endian": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
};
