// Which files in a node_modules folder are as an installer left them. No installer lists their hashes there, so times tell.
import type { Entry } from "../../snapshot/entry.js";
import { byParent, parentOf } from "../../system/names.js";
import { isText, shape, tryJson } from "../../system/shape.js";
import { eachPaced } from "../../system/threads/pace.js";
import { type Evidence, PAUSE } from "./evidence.js";

/** Written as an install ends, from the project's folder. Bun writes none, and its lockfile may be older. */
const MARKS = {
  npm: ["node_modules/.package-lock.json"],
  pnpm: ["node_modules/.modules.yaml", "node_modules/.pnpm/lock.yaml", "node_modules/.pnpm-workspace-state-v1.json"],
  yarn: ["node_modules/.yarn-integrity", "node_modules/.yarn-state.yml", ".yarn/install-state.gz"],
  bun: ["bun.lock", "bun.lockb"],
};

/** The ends of the paths that are looked up as evidence. */
export const PACKAGE_CLUES = ["package.json", "binding.gyp", ...Object.values(MARKS).flat()];

const INSTALLERS_OWN =
  /\/(\.(package-lock\.json|package-map\.json|modules\.yaml|yarn-integrity|yarn-state\.yml|pnpm-workspace-state[\w-]*\.json)|\.pnpm\/lock\.yaml)$/;
const SOURCE = /\.([cm]?[jt]sx?|json|css|vue|py|c|cc|cpp|h)$/;
/** The slowest that a large file is expected to unpack, in bytes a microsecond. */
const SLOWEST = 10;
/** How long after its package was unpacked an install script is taken to have ended, in microseconds. */
const LONGEST_SCRIPT = 15 * 60e6;
/** A download or a build may take its time over a larger file. */
const WRITTEN_AT_ONCE = 64 << 10;

/** One node_modules folder that is in no other, with all in it. */
export interface PackageInstall {
  installer: keyof typeof MARKS;
  mark: Entry;
  /** Whether the mark speaks for files that are in no package. */
  coversLoose: boolean;
  /** The files of each package, by its folder. */
  packages: Map<string, Entry[]>;
  /** The files that are in no package. */
  loose: Entry[];
}

/** By the newest mark of the project that `folder` lies in, or else of the monorepo around that. */
export function findInstall(
  { at }: Evidence,
  folder: string,
  isTop: (path: string) => boolean,
): PackageInstall | undefined {
  const project = parentOf(folder);
  for (let around = project; around !== ""; around = isTop(around) ? "" : parentOf(around)) {
    const marks = (Object.keys(MARKS) as PackageInstall["installer"][]).flatMap((installer) =>
      MARKS[installer].flatMap((path) => at(`${around}/${path}`) ?? []).map((mark) => ({ installer, mark })),
    );
    const written = marks.filter(({ installer }) => installer !== "bun").sort((a, b) => b.mark.mtime - a.mark.mtime);
    const found = written[0] ?? marks[0];
    if (!found) continue;
    const isMember = around === project || at(`${project}/package.json`) || project.includes("/.yarn/unplugged/");
    return { ...found, coversLoose: written.length > 0 && Boolean(isMember), packages: new Map(), loose: [] };
  }
  return undefined;
}

export async function addInstalled(evidence: Evidence, install: PackageInstall, found: Set<Entry>): Promise<void> {
  const { installer, mark, coversLoose, packages, loose } = install;
  const hasMark = installer !== "bun";
  const cameLater = arrivalTest(evidence, install);
  const precedesMark = (file: Entry): boolean => !hasMark || (file.mtime <= mark.mtime && !cameLater(file));
  const strays: Entry[] = [];
  await eachPaced(loose, (file) => {
    const { path, mtime, target } = file;
    // pnpm links programs after it has written its mark.
    const isProgram = hasMark && parentOf(path).endsWith("/.bin") && mtime <= mark.mtime + PAUSE;
    const isLink = target !== undefined && (coversLoose || !target.startsWith("/"));
    if (INSTALLERS_OWN.test(path) || isProgram || (isLink && precedesMark(file))) found.add(file);
    else if (coversLoose && precedesMark(file)) strays.push(file);
  });

  // Every install renews the mark, so an edit before the last one shows only in being later than its package.
  const late: { top?: string; unpacked: number; files: Entry[] }[] = [];
  let [firstUnpacked, lastArrived] = [mark.mtime, Number.NEGATIVE_INFINITY];
  await eachPaced(packages, ([top, files]) => {
    // With no mark to go by, a package.json that has nothing beside it may be an edit that slim has left.
    if (!hasMark && files.length === 1) return;
    const unpacked = unpackTime(evidence, install, top, files);
    const rest = files.filter((file) => precedesMark(file) && !(file.mtime <= unpacked + PAUSE && found.add(file)));
    if (rest.length > 0) late.push({ top, unpacked, files: rest });
    const linked = arrivedAt(evidence, install, top);
    [firstUnpacked, lastArrived] = [Math.min(firstUnpacked, unpacked), Math.max(lastArrived, linked ?? unpacked)];
  });
  if (strays.length > 0) late.push({ unpacked: firstUnpacked, files: strays });
  if (late.length === 0) return;
  const endOfBurst = await findBursts([loose, ...packages.values()]);
  const installed = hasMark ? mark.mtime : endOfBurst(Math.max(mark.mtime, lastArrived));
  for (const { top, unpacked, files } of late) {
    const end = endOfBurst(unpacked);
    const rest = files.filter((file) => !(file.mtime <= end && found.add(file)));
    if (rest.length === 0 || !top || !(await hasInstallScript(evidence, top))) continue;
    // A script runs before the mark. But a file that was written over is an edit, and so is source before a later install.
    const isWrittenOver = ({ path, mtime }: Entry): boolean =>
      mtime > (evidence.at(parentOf(path))?.mtime ?? 0) + PAUSE;
    const isEdit = (file: Entry): boolean =>
      SOURCE.test(file.path)
        ? file.mtime < lastArrived || isWrittenOver(file)
        : file.size <= WRITTEN_AT_ONCE && isWrittenOver(file);
    const scripted = Math.min(installed, endOfBurst(arrivedAt(evidence, install, top) ?? unpacked) + LONGEST_SCRIPT);
    for (const file of rest) if (file.mtime <= scripted && !isEdit(file)) found.add(file);
  }
}

/**
 * A package was unpacked when its oldest file was; its package.json may be the very one that was edited. But pnpm
 * shares files with older packages, so there it is the time of package.json, and no later than the package was linked.
 * With no mark, as from Bun, that bound also tells a package from the edits that `slim` has left of one.
 */
function unpackTime({ at }: Evidence, { installer }: PackageInstall, top: string, files: Entry[]): number {
  const around = at(parentOf(top));
  const times =
    installer === "pnpm" ? [at(`${top}/package.json`), around] : installer === "bun" ? [...files, around] : files;
  return times.reduce((oldest, entry) => Math.min(oldest, entry?.mtime ?? oldest), Number.POSITIVE_INFINITY);
}

/** When pnpm linked a package from its store, where the files may be much older. */
function arrivedAt({ at }: Evidence, { installer }: PackageInstall, top: string): number | undefined {
  return installer === "pnpm" ? at(parentOf(top))?.mtime : undefined;
}

/** Gives the time at which the writing that went on at a moment first paused. Packages are unpacked side by side. */
async function findBursts(groups: Entry[][]): Promise<(moment: number) => number> {
  const writes = new Map<number, { start: number; end: number }>();
  await eachPaced(groups, (files) => {
    for (const { mtime, size } of files) {
      const [second, start] = [Math.floor(mtime / PAUSE), mtime - size / SLOWEST];
      const write = writes.get(second);
      if (write) [write.start, write.end] = [Math.min(write.start, start), Math.max(write.end, mtime)];
      else writes.set(second, { start, end: mtime });
    }
  });
  const inOrder = [...writes.values()].sort((a, b) => a.start - b.start);
  return (moment) =>
    inOrder.reduce((end, write) => (write.start <= end + PAUSE ? Math.max(end, write.end) : end), moment);
}

/**
 * What was moved or copied in after the install may have kept an old mtime. Its ctime shows that, or its folder's,
 * unless the whole has been restored or copied since. Linking a file from pnpm's store changes its ctime too.
 */
function arrivalTest({ at }: Evidence, { installer, mark }: PackageInstall): (file: Entry) => boolean {
  if (Math.abs(mark.ctime - mark.mtime) > PAUSE) return () => false;
  const isMoved = ({ ctime, mtime }: Entry): boolean => ctime > mark.ctime + PAUSE && ctime > mtime + PAUSE;
  const folders = new Map<string, boolean>();
  function isInMovedFolder(path: string): boolean {
    const folder = path.includes("/node_modules/") ? at(path) : undefined;
    if (folder && !folders.has(path)) folders.set(path, isMoved(folder) || isInMovedFolder(parentOf(path)));
    return folders.get(path) ?? false;
  }
  const hasMovedFolder = byParent(isInMovedFolder);
  return (file) =>
    hasMovedFolder(file.path) ||
    (isMoved(file) && (installer !== "pnpm" || (at(parentOf(file.path))?.mtime ?? 0) > mark.mtime));
}

async function hasInstallScript({ at, read }: Evidence, top: string): Promise<boolean> {
  if (at(`${top}/binding.gyp`)) return true;
  const manifest = tryJson(String(await read(at(`${top}/package.json`) as Entry)));
  return ["preinstall", "install", "postinstall"].some((name) =>
    shape({ scripts: shape({ [name]: isText }) })(manifest),
  );
}
