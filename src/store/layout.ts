// Where things are in a store.
import { createHash, randomBytes } from "node:crypto";
import { basename, join } from "node:path";
import { isLayerId, isSnapshotId } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { encodeName } from "../system/names.js";
import { type Check, tryJson } from "../system/shape.js";

export const EXTENSION = ".tar.zst.age";
/** The suffix of a snapshot or layer that has not been read back yet. */
export const PARTIAL = ".partial";
/** The suffix of the mark that stands in for a snapshot's file: see markers.ts. */
export const OFFLOADED = ".offloaded";
const RECORD = ".json";

const LONGEST_PLAIN_NAME = 240;
/** A dense name is a tilde and three digits for each character. Disks allow 255 bytes, and a suffix needs some. */
const LONGEST_DENSE_NAME = 244;
const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz-_+=@,";
/** Numbers from `BEYOND` are the characters above U+FFFF in the current page of 4,096. Those from `TURN` choose a page. */
const [BEYOND, TURN, FIRST_PAGE] = [0x10000, 0x11000, 0x1f];

export const workspacesFolder = (store: string): string => join(store, "workspaces");
export const sharedFolder = (store: string): string => join(store, "shared");
export const journalsFolder = (store: string): string => join(store, "journals");
export const recordsFolder = (store: string): string => join(store, "records");
export const cacheFolder = (store: string): string => join(store, "cache");
/** See old-layout.ts. */
export const claimsFolder = (store: string): string => join(store, "claims");
export const recordFile = (store: string, id: string): string => join(recordsFolder(store), encodeId(id) + RECORD);
export const workspaceFolder = (store: string, id: string): string => join(workspacesFolder(store), encodeId(id));
export const layerFile = (store: string, id: string): string => join(sharedFolder(store), id + EXTENSION);

/** With a `suffix`, one of the small files beside it. */
export function snapshotFile(store: string, workspaceId: string, snapshotId: string, suffix = EXTENSION): string {
  return join(workspaceFolder(store, workspaceId), snapshotId + suffix);
}

/**
 * Any id becomes one safe name, from which it can be read again with no key. Capitals are encoded too, so that ids stay
 * apart on a disk that folds case. A character can take twelve bytes that way, so a long id gets a denser name.
 */
export function encodeId(id: string): string {
  const plain = id.replace(/^\.|[^a-z0-9._-]+/g, (run) => Buffer.from(run).toString("hex").replace(/../g, "%$&"));
  if (plain.length <= LONGEST_PLAIN_NAME) return plain;
  const base = DIGITS.length;
  const spell = (number: number): string =>
    [base * base, base, 1].map((unit) => DIGITS[Math.floor(number / unit) % base]).join("");
  let page = FIRST_PAGE;
  return `~${id.replace(/./gsu, (character) => {
    const point = character.codePointAt(0) as number;
    if (point < BEYOND) return spell(point);
    const turn = point >> 12 === page ? "" : spell(TURN + (point >> 12));
    page = point >> 12;
    return turn + spell(BEYOND + (point & 0xfff));
  })}`;
}

function decodeDense(digits: string): string {
  let page = FIRST_PAGE;
  return digits.replace(/.../g, (three) => {
    const number = [...three].reduce((sum, digit) => sum * DIGITS.length + Math.max(0, DIGITS.indexOf(digit)), 0);
    if (number < TURN) return String.fromCodePoint(number < BEYOND ? number : (page << 12) + number - BEYOND);
    page = Math.min(number - TURN, 0x10f);
    return "";
  });
}

/** Undefined for a name that `encodeId` does not give. */
export function decodeId(name: string): string | undefined {
  const bytes = name.replace(/%([0-9a-f]{2})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  const id = name.startsWith("~") ? decodeDense(name.slice(1)) : Buffer.from(bytes, "latin1").toString();
  return encodeId(id) === name ? id : undefined;
}

export function isWorkspaceId(id: unknown): id is string {
  return typeof id === "string" && id.trim() !== "" && id.isWellFormed() && encodeId(id).length <= LONGEST_DENSE_NAME;
}

/** The folder's name, made easy to type, and a random part. */
export function newWorkspaceId(path: string): string {
  const words = basename(path)
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ["workspace"];
  return `${words.join("-").slice(0, 40)}-${randomBytes(3).toString("hex")}`;
}

export function highestNumber(snapshotIds: readonly string[], least = 0): number {
  return snapshotIds.reduce((most, id) => Math.max(most, Number.parseInt(id, 10)), least);
}

export function newSnapshotId(earlier: readonly string[]): string {
  return `${String(highestNumber(earlier) + 1).padStart(4, "0")}-${randomBytes(4).toString("hex")}`;
}

export function newLayerId(): string {
  return randomBytes(16).toString("hex");
}

/** Oldest first. */
export function compareSnapshotIds(a: string, b: string): number {
  return Number.parseInt(a, 10) - Number.parseInt(b, 10) || (a < b ? -1 : a > b ? 1 : 0);
}

/** A fixed-length name for a path or another key. */
export function digestName(key: string): string {
  return createHash("sha256").update(encodeName(key)).digest("hex").slice(0, 32);
}

/** The names in a folder of the store, which need not exist. */
export function storeNamesIn(folder: string): string[] {
  return fs.ifPresent(() => fs.readdir(folder)) ?? [];
}

/** A small file of the store. Undefined if it is missing or damaged. */
export function readJson<T>(file: string, isValid: Check<T>): T | undefined {
  const value = tryJson(fs.ifPresent(() => fs.readFile(file).toString()) ?? "");
  return isValid(value) ? value : undefined;
}

/** With those whose folder is away, or whose record is lost. */
export function listWorkspaceIds(store: string): string[] {
  const recorded = [...stems(storeNamesIn(recordsFolder(store)), RECORD), ...storeNamesIn(claimsFolder(store))];
  const names = new Set([...storeNamesIn(workspacesFolder(store)), ...recorded]);
  return [...names].flatMap((name) => decodeId(name) ?? []);
}

/** The snapshots among the names in a workspace's folder, oldest first. */
export function snapshotIdsAmong(names: string[]): string[] {
  return stems(names).filter(isSnapshotId).sort(compareSnapshotIds);
}

/** The snapshots among those names that have a marker in place of their file. */
export function offloadedIdsAmong(names: string[]): string[] {
  const marked = stems(names, OFFLOADED).filter(isSnapshotId);
  return marked.filter((id) => !names.includes(id + EXTENSION)).sort(compareSnapshotIds);
}

export function listLayerIds(store: string): string[] {
  return stems(storeNamesIn(sharedFolder(store))).filter(isLayerId);
}

export function hasSnapshots(store: string): boolean {
  return listWorkspaceIds(store).some((id) => {
    const names = storeNamesIn(workspaceFolder(store, id));
    return snapshotIdsAmong(names).length + offloadedIdsAmong(names).length > 0;
  });
}

function stems(names: string[], suffix = EXTENSION): string[] {
  return names.filter((name) => name.endsWith(suffix)).map((name) => name.slice(0, -suffix.length));
}
