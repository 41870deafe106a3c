// Key files and lists of recipients: one key on a line, among comments and blank lines.

export interface KeyLine {
  /** Counted from 1. */
  number: number;
  key: string;
}

/** The lines that say something. `text` comes from `decodeSaved`. */
export function keyLines(text: string): KeyLine[] {
  return text
    .split("\n")
    .map((line, index) => ({ number: index + 1, key: bareKey(line) }))
    .filter(({ key }) => key !== "");
}

/** A line without its comment, and without the spaces and invisible marks that come along when a key is pasted. */
export function bareKey(line: string): string {
  return (line.split("#", 1)[0] as string).replace(/[\p{Cf}\p{Cc}]/gu, " ").trim();
}

/** Says what a line is that is not the wanted kind of key. It never repeats the line, which may be a secret. */
export function describeMisfit(key: string, wanted: "secret" | "public"): string {
  if (/^AGE-PLUGIN-/i.test(key)) return "is a key of an age plugin, which ws-archive cannot use";
  if (/^(ssh-|ecdsa-|-----BEGIN .*PRIVATE KEY)/.test(key)) return "is an SSH or PEM key, which ws-archive cannot use";
  const isSecret = /AGE-SECRET-KEY-/i.test(key);
  const isPublic = /^age1/i.test(key);
  if (wanted === "public" && isSecret) return "is a secret key, where a public one (age1...) belongs";
  if (wanted === "secret" && isPublic) return "is a public key, where a secret one belongs";
  if (isSecret) return "is a secret key with a character wrong, missing or extra";
  if (isPublic) return "is a mistyped public key, or one of an age plugin";
  return `is not an age ${wanted} key`;
}
