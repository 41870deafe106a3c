// Which ignored files a tool can make again. `slim` drops them and `checkpoint` leaves them out, so only evidence from
// that tool counts, and in doubt a file is work. A name such as `out` or `build` is none: people keep results there.
import { type Area, areaOf, displayPath, type Entry } from "../../snapshot/entry.js";
import { rootAreas } from "../../snapshot/manifest.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import { byParent, parentOf } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import type { Work } from "../../system/threads/work.js";
import { type Evidence, type Files, filesOfSnapshot, filesOnDisk } from "./evidence.js";
import { addInstalled, findInstall, PACKAGE_CLUES, type PackageInstall } from "./packages.js";
import { addPythonFiles, type Environment } from "./python.js";

export interface Disposable {
  /** A folder is among them only if all in it is. */
  entries: Set<Entry>;
  /**
   * The outermost tools' folders that hold any of them with content. Such a folder may hold work too.
   * A tool's file that lies in none, such as `.pnp.cjs`, stands for itself.
   */
  folders: Set<string>;
}

/** A tool's folder, or a part of one that has a rule of its own. */
interface Zone {
  /** The outermost tool's folder around it. */
  top: string;
  /** The files in it, for its row to judge. */
  files?: Entry[];
  install?: PackageInstall;
  /** Set where the row knows each file, so that no cache's mark further in can overrule it. */
  isListed?: boolean;
}

interface Survey extends Evidence {
  /** The top folders of checkouts of any kind. */
  checkouts: Set<string>;
  /** The folders with a valid CACHEDIR.TAG. */
  tagged: Set<string>;
  installs: PackageInstall[];
  environments: Environment[];
  caches: Entry[];
}

type Row = (survey: Survey, path: string, name: string, around: Zone | undefined) => Omit<Zone, "top"> | undefined;

const ONE_TOOLS_FOLDERS = new Set(
  `__pycache__ .mypy_cache .pytest_cache .ruff_cache .next .nuxt .svelte-kit .turbo .parcel-cache .docusaurus .dart_tool
  .stack-work dist-newstyle .zig-cache`.split(/\s+/),
);
const ONE_TOOLS_FILES =
  /\/(\.DS_Store|\.eslintcache|[^/]*\.tsbuildinfo|\.pnp\.(cjs|loader\.mjs|data\.json)|\.yarn\/(install-state\.gz|cache\/([^/]*\.zip|\.gitignore)|unplugged\/.*\/\.ready))$/;
const CACHES_AMONG_PACKAGES = /\/node_modules\/\.(cache|vite|vite-temp|vitest|prisma|astro)$/;
/** pnpm moves there what it finds in its way. */
const SET_ASIDE = /\/node_modules\/\.ignored[^/]*$/;

const KEYS_AND_STATE =
  /\/(\.env[^/]*|[^/]*(keypair|\.tfstate)[^/]*|id_(rsa|ecdsa|ed25519)|(secret|credential)s?(\.(json|ya?ml|toml|txt))?|[^/]*\.(pem|key|p8|p12|pfx|jks|keystore|sqlite3?|db|pt|ckpt|safetensors))$/i;
/** Made from a source file that has such a name, or mypy's own database. */
const COMPILED = /(\.(pyc|rlib|rmeta|d|o|js|map|(data|meta)\.(json|ff))|\/cache(\.\d+)?\.db|\/\.fingerprint\/.*)$/;

/** Nothing in it is disposable, whatever its name. */
const SEALED: Zone = { top: "" };
const SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55";
const REPOSITORIES = new Set([".git", ".jj", ".hg", ".svn"]);
const CLUES = new Set(["CACHEDIR.TAG", "pyvenv.cfg", ...PACKAGE_CLUES.map(nameOf)]);

/**
 * Among packages, the names that matter in themselves. Of a package's other files, times decide: if the first and the
 * last to be written are disposable, all are.
 */
export const TELLING_NAMES =
  /^(package\.json|binding\.gyp|CACHEDIR\.TAG|pyvenv\.cfg|__pycache__|\.(git|jj|hg|svn|env.*|DS_Store))$|\.(pem|key)$/;

/** The first row that knows a folder decides what is in it. With none, the folder around it does. */
const TABLE: Row[] = [
  function pythonEnvironment({ at, environments }, path, _, around) {
    const config = around?.install ? undefined : at(`${path}/pyvenv.cfg`);
    if (config?.git !== "ignored") return undefined;
    const files: Entry[] = [];
    environments.push({ config, files });
    return { files, isListed: true };
  },

  function packages(survey, path, name, around) {
    if (name !== "node_modules" || around?.isListed) return undefined;
    const install = findInstall(survey, path, (folder) => survey.checkouts.has(folder));
    if (install) survey.installs.push(install);
    return install && { files: install.loose, install, isListed: true };
  },

  function cache({ caches, tagged }, path, name, around) {
    const isCache = around?.isListed
      ? name === "__pycache__" || (around.install && CACHES_AMONG_PACKAGES.test(path))
      : tagged.has(path) || ONE_TOOLS_FOLDERS.has(name);
    return isCache ? { files: caches } : undefined;
  },

  function onePackage({ at }, path, name, around) {
    const install = around?.install;
    if (!install) return undefined;
    if (around.files !== install.loose) {
      const holdsPackages = name === "node_modules" && install.packages.has(parentOf(path));
      return holdsPackages ? { ...around, files: install.loose } : undefined;
    }
    if (!at(`${path}/package.json`)) return undefined;
    const files: Entry[] = [];
    install.packages.set(path, files);
    return { ...around, files };
  },
];

/**
 * `entries` is a snapshot's whole list. What a slim one still has in a tool's folder was found to be work, on evidence
 * that it no longer holds.
 */
export function disposableInSnapshot(reader: SnapshotReader, entries: Entry[]): Promise<Disposable> {
  const [roots, slimmed] = [rootAreas(reader.manifest.roots), new Set(reader.manifest.slimmed)];
  const wasJudged = (top: string): boolean =>
    slimmed.size > 0 && !!areaOf(roots, top) && slimmed.has(displayPath(roots, top));
  return findDisposable(entries, filesOfSnapshot(reader), wasJudged);
}

/** `entries` is all that a walk found, each folder before what is in it, with git's classes. They need no hashes. */
export function disposableOnDisk(work: Work, areas: Area[], entries: Entry[]): Promise<Disposable> {
  return findDisposable(entries, filesOnDisk(work, areas));
}

async function findDisposable(entries: Entry[], files: Files, wasJudged = (_: string) => false): Promise<Disposable> {
  const survey = await gatherClues(entries, files);
  const zones = new Map<string, Zone>();
  const remakeable = new Set<Entry>();
  const zoneAround = byParent((parent) => zones.get(parent));
  await eachPaced(entries, (entry) => {
    const { path, type, git, dropped } = entry;
    const around = zoneAround(path);
    if (type === "folder") {
      const zone = zoneOf(survey, path, around);
      if (zone) zones.set(path, zone);
    } else if (git === "ignored" && !dropped && around?.files && !wasJudged(around.top)) around.files.push(entry);
  });
  for (const install of survey.installs) await addInstalled(survey, install, remakeable);
  for (const environment of survey.environments) await addPythonFiles(survey, environment, remakeable);
  const isKept = ({ path }: Entry): boolean => KEYS_AND_STATE.test(path) && !COMPILED.test(path);
  await eachPaced(survey.caches, (file) => isKept(file) || remakeable.add(file));

  const found: Disposable = { entries: remakeable, folders: new Set() };
  const holdsMore = new Set<string>();
  await eachPaced(entries.toReversed(), (entry) => {
    const { path, type, git, staged, dropped } = entry;
    const isFolder = type === "folder";
    const zone = isFolder ? zones.get(path) : zoneAround(path);
    const isKnown = !isFolder && !dropped && remakeable.has(entry);
    const goes = isKnown || (isFolder || dropped ? !!zone && !holdsMore.has(path) : ONE_TOOLS_FILES.test(path));
    if (git === "ignored" && !staged && zone !== SEALED && goes) {
      if (!isKnown) found.entries.add(entry);
      if (!dropped && !path.endsWith("/.DS_Store")) found.folders.add(zone?.top ?? path);
    } else {
      found.entries.delete(entry);
      if (type !== "deleted") holdsMore.add(parentOf(path));
    }
  });
  return found;
}

async function gatherClues(entries: Entry[], files: Files): Promise<Survey> {
  const known = new Map<string, Entry>();
  const checkouts = new Set<string>();
  const tags: Entry[] = [];
  await eachPaced(entries, (entry) => {
    const { path, type, git, dropped } = entry;
    const name = nameOf(path);
    if (REPOSITORIES.has(name)) checkouts.add(parentOf(path));
    if (dropped || !(type === "folder" || (type === "file" && CLUES.has(name)))) return;
    known.set(path, entry);
    if (name === "CACHEDIR.TAG" && git === "ignored") tags.push(entry);
  });
  const tagged = new Set<string>();
  for (const tag of tags) if (String(await files.read(tag)).startsWith(SIGNATURE)) tagged.add(parentOf(tag.path));
  return { ...files, at: (path) => known.get(path), checkouts, tagged, installs: [], environments: [], caches: [] };
}

/** A repository is no part of the tool's folder that it lies in, though it may have such folders of its own. */
function zoneOf(survey: Survey, path: string, around: Zone | undefined): Zone | undefined {
  const name = nameOf(path);
  if (around === SEALED || REPOSITORIES.has(name) || (around?.install && SET_ASIDE.test(path))) return SEALED;
  if (survey.checkouts.has(path)) return undefined;
  for (const row of TABLE) {
    const zone = row(survey, path, name, around);
    if (zone) return { ...zone, top: around?.top ?? path };
  }
  return around;
}

function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}
