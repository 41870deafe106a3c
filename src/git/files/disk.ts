// What the files of a git directory say, read without git.
import { dirname, resolve } from "node:path";
import { UNREACHABLE, unless } from "../../report/expected.js";
import type { ObjectFormat, RefFormat } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { decodeName } from "../../system/names.js";
import { isOn, parseGitConfig, type Setting, settingOf } from "./config.js";

const LARGEST_TEXT = 64 << 20;
const LARGEST_LINK = 16 << 10;

/** A repository's own settings, and what follows from them. */
export interface Repository {
  commonDir: string;
  settings: Setting[];
  objectFormat: ObjectFormat;
  refFormat: RefFormat;
  /** The folder that holds the refs, those of worktrees too, if `extensions.refStorage` names another than the usual. */
  refStore: string | undefined;
  /** A partial clone: objects that a remote has promised may be missing. */
  partial: boolean;
}

export function readRepository(commonDir: string): Repository {
  const settings = readSettings(`${commonDir}/config`);
  const [format, ...payload] = (settingOf(settings, "extensions.refstorage") ?? "files").split("://");
  const refStore = resolve(commonDir, payload.join("://"));
  return {
    commonDir,
    settings,
    objectFormat: settingOf(settings, "extensions.objectformat") === "sha256" ? "sha256" : "sha1",
    refFormat: format === "reftable" ? "reftable" : "files",
    refStore: refStore === resolve(commonDir) ? undefined : refStore,
    partial: settings.some(
      ({ name }) => name === "extensions.partialclone" || (/^remote\..*\.promisor$/.test(name) && isOn(settings, name)),
    ),
  };
}

export function readSettings(file: string): Setting[] {
  return parseGitConfig(readText(file) ?? "");
}

export function isBare({ commonDir, settings }: Repository): boolean {
  const own = isOn(settings, "extensions.worktreeconfig") ? readSettings(`${commonDir}/config.worktree`) : [];
  return isOn([...settings, ...own], "core.bare");
}

/** A value that a later repository at the same path does not share, and that `mv` keeps. */
export function repositoryIdOf(commonDir: string): string {
  const { ino, birthtimeNs } = fs.stat(commonDir);
  return `${ino}:${birthtimeNs}`;
}

export function isFolder(path: string): boolean {
  return unless(UNREACHABLE, () => fs.stat(path))?.isDirectory() ?? false;
}

/** The content of a regular file. Anything else counts as absent: a named pipe would never answer. */
export function readBytes(path: string, largest = LARGEST_TEXT): Buffer | undefined {
  const stats = unless(UNREACHABLE, () => fs.stat(path));
  return stats?.isFile() && stats.size <= largest ? fs.ifPresent(() => fs.readFile(path)) : undefined;
}

export function readText(path: string, largest?: number): string | undefined {
  const bytes = readBytes(path, largest);
  return bytes && decodeName(bytes);
}

export function readLines(path: string): string[] {
  return (readText(path) ?? "").split("\n").filter(Boolean);
}

/** A file that holds one path or one name. */
export function readValue(path: string): string | undefined {
  const text = readText(path, LARGEST_LINK)?.replace(/[\r\n]+$/, "");
  return text && !text.includes("\0") ? text : undefined;
}

/** The path in a `.git` file. Git-annex puts a symbolic link to the git directory in its place. */
export function readGitFile(path: string): string | undefined {
  const isLink = unless(UNREACHABLE, () => fs.lstat(path))?.isSymbolicLink();
  if (isLink && !unless(UNREACHABLE, () => fs.stat(path))?.isFile()) return fs.readlink(path);
  return /^gitdir: (.+)$/s.exec(readValue(path) ?? "")?.[1];
}

export function namesIn(folder: string): string[] {
  return (unless(UNREACHABLE, () => fs.readdir(folder)) ?? []).sort();
}

/** The regular files and links beneath a folder, relative to it. `enters` chooses among the names at its top. */
export function filesIn(folder: string, enters: (name: string) => boolean = () => true): string[] {
  return namesIn(folder)
    .filter(enters)
    .flatMap((name) => {
      const stats = fs.ifPresent(() => fs.lstat(`${folder}/${name}`));
      if (stats?.isDirectory()) return filesIn(`${folder}/${name}`).map((path) => `${name}/${path}`);
      return stats?.isFile() || stats?.isSymbolicLink() ? [name] : [];
    });
}

export function hasHead(folder: string): boolean {
  const stats = unless(UNREACHABLE, () => fs.lstat(`${folder}/HEAD`));
  return stats !== undefined && !stats.isDirectory();
}

/** Whether git would accept the folder's HEAD. */
export function hasValidHead(folder: string): boolean {
  const isLink = unless(UNREACHABLE, () => fs.lstat(`${folder}/HEAD`))?.isSymbolicLink();
  return isLink || /^(ref:\s*refs\/|[0-9a-f]{40})/.test(readValue(`${folder}/HEAD`) ?? "");
}

/** Whether a folder is a whole repository, and not the private directory of a worktree. */
export function isRepository(folder: string): boolean {
  return hasHead(folder) && isFolder(`${folder}/objects`) && isFolder(`${folder}/refs`);
}

/** The common directory of a checkout or a git directory. */
export function findRepository(folder: string): string | undefined {
  const gitDir = resolve(folder, readGitFile(`${folder}/.git`) ?? (hasHead(`${folder}/.git`) ? ".git" : "."));
  if (!isFolder(gitDir)) return undefined;
  const commonDir = resolve(fs.realpath(gitDir), readValue(`${gitDir}/commondir`) ?? ".");
  return isRepository(commonDir) ? fs.realpath(commonDir) : undefined;
}

/** The checkout, or git directory, that a folder lies strictly inside. */
export function enclosingCheckout(path: string): string | undefined {
  const parent = dirname(path);
  if (parent === path) return undefined;
  const isCheckout = hasHead(`${parent}/.git`) || readGitFile(`${parent}/.git`) !== undefined;
  return isCheckout || isRepository(parent) ? parent : enclosingCheckout(parent);
}
