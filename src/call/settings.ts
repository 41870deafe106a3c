// Settings come from the caller, then the environment, then the user's config file. Never from a workspace.
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type Config, readConfig } from "./config.js";

export interface SettingsOptions {
  store?: string | undefined;
  identity?: string | undefined;
  /** The config file, which must then exist; false reads none. */
  config?: string | false | undefined;
}

export interface Settings {
  /** The store's folder, absolute. */
  store: string;
  /** The key file, absolute. */
  identity: string;
  /** Patterns, in gitignore syntax, of ignored files to leave out. */
  exclude: string[];
  /** The names of the dependency and build folders whose files snapshots share. */
  sharedFolders: string[];
  /** Whether snapshots share unchanged tracked files too. */
  shareTracked: boolean;
  /** A checkpoint leaves out an ignored path that holds more than this. */
  hugeBytes: number;
  /** The names of the branches that work is merged into, in which `*` is any text. */
  trunks: string[];
  /** Where `push` and `pull` mirror the store. */
  remote: string | undefined;
}

const SHARED_FOLDERS = `node_modules bower_components .pnpm-store .yarn .next .nuxt .svelte-kit .turbo .parcel-cache
  .venv venv .tox .nox __pycache__ .mypy_cache target dist build out vendor Pods .build .gradle _build deps
  .dart_tool .terraform .stack-work dist-newstyle .zig-cache`.split(/\s+/);

const TRUNKS = ["main", "master", "trunk", "develop", "staging", "production", "release/*"];

export function loadSettings(options: SettingsOptions = {}): Settings {
  const { file, config } = findConfig(options.config);
  const inConfig = (path: string | undefined): string | undefined => path && absolute(path, dirname(file as string));
  return {
    store:
      given(options.store, "the store") ??
      fromEnvironment("WS_ARCHIVE_STORE") ??
      inConfig(config.store) ??
      dataFolder(),
    identity:
      given(options.identity, "the key file") ??
      fromEnvironment("WS_ARCHIVE_IDENTITY") ??
      inConfig(config.identity) ??
      join(configFolder(), "identity.txt"),
    exclude: config.exclude ?? [],
    sharedFolders: config.sharedFolders ?? [...SHARED_FOLDERS],
    trunks: config.trunks ?? [...TRUNKS],
    shareTracked: config.shareTracked ?? false,
    hugeBytes: (config.hugeGigabytes ?? 2) * 1e9,
    remote: config.remote?.includes(":") ? config.remote : inConfig(config.remote),
  };
}

/** A path as a person gave it. */
export function absolute(path: string, base = "."): string {
  return resolve(base, expandHome(path));
}

/** A shell leaves `~` alone in quotes and after `=`, and no shell sees a config file. */
export function expandHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, home);
}

function findConfig(option: SettingsOptions["config"]): { file: string | undefined; config: Config } {
  if (option === false) return { file: undefined, config: {} };
  const file = given(option, "the config file") ?? join(configFolder(), "config.json");
  const config = readConfig(file);
  if (config !== undefined) return { file, config };
  if (option === undefined) return { file: undefined, config: {} };
  const hint = "check the path, or leave the option out to use the default";
  throw new WsArchiveError("BAD_CONFIG", `there is no config file at ${quote(file)}`, hint, { paths: [file] });
}

/** An empty path is a script's unset variable, which must not mean the default or the working folder. */
function given(path: unknown, what: string): string | undefined {
  if (path === undefined) return undefined;
  if (typeof path === "string" && path.trim() !== "" && !path.includes("\0")) return absolute(path);
  throw new WsArchiveError("USAGE", `the path of ${what} is empty or invalid`, "give a path, or leave the option out");
}

function fromEnvironment(name: string): string | undefined {
  const value = process.env[name]?.trim();
  return value ? absolute(value) : undefined;
}

export function dataFolder(): string {
  return ownFolder("XDG_DATA_HOME", ".local/share");
}

function configFolder(): string {
  return ownFolder("XDG_CONFIG_HOME", ".config");
}

/** The XDG specification has relative paths ignored. */
function ownFolder(variable: string, fallback: string): string {
  const base = process.env[variable] ?? "";
  return join(isAbsolute(base) || base.startsWith("~/") ? absolute(base) : join(home(), fallback), "ws-archive");
}

function home(): string {
  try {
    if (isAbsolute(homedir())) return homedir();
  } catch {
    // A user without an entry in the password file, as in many containers.
  }
  const hint = "set HOME, or both XDG_CONFIG_HOME and XDG_DATA_HOME, to absolute paths";
  throw new WsArchiveError("BAD_CONFIG", "the home folder is not known", hint);
}
