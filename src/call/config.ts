// The user's config file: JSON, with comments and trailing commas.
import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { WsArchiveError } from "../report/errors.js";
import { nearest } from "../report/near.js";
import { quote } from "../report/text.js";
import { isBranchName } from "../snapshot/git-record.js";
import { decodeSaved, readSaved } from "../system/saved.js";

/** The settings as the file gives them. */
export interface Config {
  store?: string;
  identity?: string;
  exclude?: string[];
  sharedFolders?: string[];
  shareTracked?: boolean;
  hugeGigabytes?: number;
  trunks?: string[];
  remote?: string;
}

/** Rejects a value, with a problem that is worded to follow the setting's name. */
type Reject = (node: Node, problem: string) => never;

const FIELDS: { [K in keyof Required<Config>]: { example: string; read(node: Node, reject: Reject): Config[K] } } = {
  store: { example: '"~/archives"', read: readPath },
  identity: { example: '"~/keys/ws-archive.txt"', read: readPath },
  exclude: { example: '["*.log", "coverage/"]', read: (node, reject) => readList(node, reject, readText) },
  sharedFolders: { example: '["node_modules", ".venv"]', read: (node, reject) => readList(node, reject, readName) },
  shareTracked: { example: "true", read: readFlag },
  hugeGigabytes: { example: "10", read: readAmount },
  trunks: { example: '["main", "release/*"]', read: (node, reject) => readList(node, reject, readBranches) },
  remote: { example: '"s3://bucket/prefix"', read: readPath },
};

const SYNTAX: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  InvalidSymbol: 'put names and text in straight double quotes ("), and start comments with //',
  PropertyNameExpected: "put a setting's name in double quotes there",
  ValueExpected: "put a value there, or remove the extra comma",
  ColonExpected: "put a colon after the setting's name",
  CommaExpected: "add the comma that is missing before it",
  CloseBraceExpected: "add the closing }",
  CloseBracketExpected: "add the closing ]",
  EndOfFileExpected: "keep all settings inside one pair of braces",
  UnexpectedEndOfComment: "close the comment with */",
  UnexpectedEndOfString: "add the closing double quote",
  InvalidEscapeCharacter: "write each backslash twice",
  InvalidUnicode: "write each backslash twice",
};

/** Undefined if there is no such file. */
export function readConfig(file: string): Config | undefined {
  const bytes = readSaved(file, (problem) => {
    const message = `the config file ${quote(file)} ${problem}`;
    return new WsArchiveError("BAD_CONFIG", message, "make it a readable JSON file, or remove it", { paths: [file] });
  });
  return bytes && parseConfig(decodeSaved(bytes), file);
}

export function parseConfig(text: string, file: string): Config {
  function fail(offset: number, problem: string, hint: string): never {
    const line = text.slice(0, offset).split("\n").length;
    throw new WsArchiveError("BAD_CONFIG", `line ${line} of ${quote(file)}: ${problem}`, hint, { paths: [file] });
  }

  if (text.includes("\0")) fail(0, "this is not text that was saved as UTF-8", "save the file as UTF-8");
  const root = parseJson(text, fail);
  if (root === undefined) return {};
  if (root.type !== "object") fail(root.offset, "the settings are not in braces", 'write { "store": "~/archives" }');
  const config: Record<string, unknown> = {};
  const seen = new Set<string>();
  for (const property of root.children ?? []) {
    const [{ value: name, offset }, value] = property.children as [Node, Node];
    if (!Object.hasOwn(FIELDS, name)) fail(offset, `there is no setting ${nameOf(name)}`, suggest(name));
    if (seen.has(name)) fail(offset, `${name} is set twice`, "keep one of the two");
    seen.add(name);
    if (value.type === "null") continue;
    const { example, read } = FIELDS[name as keyof Config];
    config[name] = read(value, (at, problem) => fail(at.offset, `${name} ${problem}`, `write "${name}": ${example}`));
  }
  return config;
}

function parseJson(text: string, fail: (offset: number, problem: string, hint: string) => never): Node | undefined {
  const errors: ParseError[] = [];
  let root: Node | undefined;
  try {
    root = parseTree(withPlainSpaces(text), errors, { allowTrailingComma: true, allowEmptyContent: true });
  } catch {
    fail(0, "brackets are nested too deeply", "correct the file, or remove it");
  }
  const [first] = errors;
  if (first) fail(first.offset, "this is not valid JSON", SYNTAX[printParseErrorCode(first.error)] ?? "correct it");
  return root;
}

/** Text copied from a web page is often indented with no-break spaces. */
function withPlainSpaces(text: string): string {
  return text.replace(/^[ \t\u00a0]+/gm, (indent) => " ".repeat(indent.length));
}

function nameOf(name: string): string {
  return /AGE-SECRET-KEY-/i.test(name) ? "named like a secret key" : quote(name);
}

function suggest(name: string): string {
  const names = Object.keys(FIELDS);
  const [near] = /^key/i.test(name) ? ["identity"] : nearest(name, names);
  return near === undefined ? `remove it; the settings are ${names.join(", ")}` : `did you mean "${near}"?`;
}

function readText(node: Node, reject: Reject): string {
  if (node.type !== "string") reject(node, "takes text in double quotes");
  const text: string = node.value;
  if (text.trim() === "") reject(node, "has an empty value");
  if (/\p{Cc}/u.test(text)) reject(node, "holds a control character, perhaps from a single backslash");
  if (text.includes("\ufffd")) reject(node, "is not readable: save the file as UTF-8");
  return text;
}

function readPath(node: Node, reject: Reject): string {
  const path = readText(node, reject).trim();
  if (/AGE-SECRET-KEY-/i.test(path)) reject(node, "takes a path, not the secret key itself");
  if (/^(\$|%\w+%|~[^/])/.test(path)) reject(node, "cannot start with a variable or ~user; only ~/ is expanded");
  return path;
}

function readName(node: Node, reject: Reject): string {
  const name = readText(node, reject)
    .trim()
    .replace(/^\*\*\/|\/$/g, "");
  if (/[/*?]|^\.{0,2}$/.test(name)) reject(node, "takes names of folders, not paths or patterns");
  return name;
}

function readBranches(node: Node, reject: Reject): string {
  const name = readText(node, reject).trim();
  return isBranchName(name.replaceAll("*", "x"))
    ? name
    : reject(node, "takes names of branches, in which * is any text");
}

function readFlag(node: Node, reject: Reject): boolean {
  return node.type === "boolean" ? node.value : reject(node, "takes true or false, without quotes");
}

function readAmount(node: Node, reject: Reject): number {
  return node.type === "number" && node.value > 0 ? node.value : reject(node, "takes a number above 0, without quotes");
}

function readList(node: Node, reject: Reject, readItem: (node: Node, reject: Reject) => string): string[] {
  if (node.type !== "array") reject(node, "takes a list in square brackets");
  return (node.children ?? []).map((item) => readItem(item, reject));
}
