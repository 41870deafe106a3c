// Git's config files as text. Includes are not followed: git too reads a repository's format and place without them.

export interface Setting {
  /** `section.key` or `section.subsection.key`; all but the subsection in lower case. */
  name: string;
  value: string;
  /** Where its key and value lie in the text. */
  start: number;
  end: number;
}

const BLANK = /(?:[ \t\r\n\ufeff]+|[#;][^\n]*)/y;
const SECTION = /\[([A-Za-z0-9.-]+)(?:[ \t]+"((?:[^"\\\n]|\\[^\n])*)")?\]/y;
const KEY = /([A-Za-z][A-Za-z0-9-]*)[ \t\r]*(=?)/y;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", b: "\b", "\n": "" };

/** The settings in order, up to the first line that is not valid. */
export function parseGitConfig(text: string): Setting[] {
  const settings: Setting[] = [];
  let section = "";
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    const sticky = new RegExp(pattern);
    sticky.lastIndex = at;
    const match = sticky.exec(text);
    if (match) at = sticky.lastIndex;
    return match;
  };
  while (at < text.length) {
    if (take(BLANK)) continue;
    const start = at;
    const [, title, subsection] = take(SECTION) ?? [];
    if (title !== undefined) {
      section = title.toLowerCase() + (subsection === undefined ? "" : `.${subsection.replace(/\\(.)/gs, "$1")}`);
      continue;
    }
    const [, key, equals] = take(KEY) ?? [];
    if (key === undefined) break;
    const { value, end } = equals ? parseValue(text, at) : { value: "true", end: at };
    settings.push({ name: `${section}.${key.toLowerCase()}`, value, start, end });
    at = end;
  }
  return settings;
}

function parseValue(text: string, from: number): { value: string; end: number } {
  let value = "";
  let spaces = "";
  let isQuoted = false;
  let end = from;
  for (let at = from; at < text.length && text[at] !== "\n"; at++) {
    let character = text[at] as string;
    if (!isQuoted && "#;".includes(character)) break;
    if (!isQuoted && " \t\r".includes(character)) {
      if (value) spaces += character;
      continue;
    }
    if (character === '"') {
      isQuoted = !isQuoted;
      character = "";
    } else if (character === "\\") {
      at += text.startsWith("\r\n", at + 1) ? 2 : 1;
      character = ESCAPES[text[at] ?? "\n"] ?? (text[at] as string);
    }
    value += spaces + character;
    spaces = "";
    end = at + 1;
  }
  return { value, end };
}

export function settingOf(settings: Setting[], name: string): string | undefined {
  return settings.findLast((setting) => setting.name === name)?.value;
}

export function isOn(settings: Setting[], name: string, byDefault = false): boolean {
  const value = settingOf(settings, name);
  return value === undefined ? byDefault : !/^(false|no|off|0|)$/i.test(value);
}

/** The keys and values directly under `section`, such as `branch.main`. */
export function sectionOf(settings: Setting[], section: string): { key: string; value: string }[] {
  return settings
    .filter(({ name }) => name.slice(0, name.lastIndexOf(".")) === section)
    .map(({ name, value }) => ({ key: name.slice(section.length + 1), value }));
}

/** A section as git would write it. `subsection` holds no newline. */
export function formatSection(
  title: string,
  subsection: string | undefined,
  settings: { key: string; value: string }[],
): string {
  const header = subsection === undefined ? title : `${title} "${subsection.replace(/["\\]/g, "\\$&")}"`;
  return `[${header}]\n${settings.map(({ key, value }) => `\t${key} = ${formatValue(value)}\n`).join("")}`;
}

/** The text with `title.key` set to `value`, or removed. Everything else stays as it is. */
export function withSetting(text: string, title: string, key: string, value: string | undefined): string {
  const found = parseGitConfig(text).filter(({ name }) => name === `${title}.${key.toLowerCase()}`);
  if (found.length === 0) {
    return value === undefined ? text : appended(text, formatSection(title, undefined, [{ key, value }]));
  }
  const line = value === undefined ? "" : `${key} = ${formatValue(value)}`;
  return found.reduceRight((result, { start, end }) => result.slice(0, start) + line + result.slice(end), text);
}

/** `more` on a line of its own after `text`. */
export function appended(text: string, more: string): string {
  return text === "" || text.endsWith("\n") ? text + more : `${text}\n${more}`;
}

function formatValue(value: string): string {
  const escaped = value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\t", "\\t");
  return /^ | $|[#;\r]/.test(escaped) ? `"${escaped}"` : escaped;
}
