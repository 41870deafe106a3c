// The hidden sibling that a checkout is while it is fenced for removal, or being restored.
import { createHash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../report/errors.js";
import * as fs from "../system/fs.js";
import { encodeName } from "../system/names.js";

export type Purpose = "archive" | "restore";

/** `.ws-archive-`, four digits for the checkout's name, a dash and the operation's token. */
export const HIDDEN_NAME_BYTES = 25;

export function hiddenSibling(path: string, purpose: Purpose, token: string): string {
  return join(dirname(path), `.ws-${purpose}-${tagOf(path)}-${token}`);
}

/** The hidden siblings that any operation made for a path. */
export function findHiddenSiblings(path: string): { path: string; purpose: Purpose; token: string }[] {
  const pattern = new RegExp(`^\\.ws-(archive|restore)-${tagOf(path)}-([0-9a-f]{8})$`);
  return namesIn(dirname(path)).flatMap((name) => {
    const [, purpose, token] = pattern.exec(name) ?? [];
    return token ? { path: join(dirname(path), name), purpose: purpose as Purpose, token } : [];
  });
}

function namesIn(folder: string): string[] {
  try {
    return fs.ifPresent(() => fs.readdir(folder)) ?? [];
  } catch (error) {
    if (codeOf(error) === "EACCES") return [];
    throw error;
  }
}

function tagOf(path: string): string {
  return createHash("sha256")
    .update(encodeName(basename(path)))
    .digest("hex")
    .slice(0, 4);
}
