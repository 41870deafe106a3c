// Reading a folder on disk, to compare it with a snapshot.
import { setImmediate as nextTurn } from "node:timers/promises";
import { throwIfAborted, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type Content, contentOf } from "../snapshot/content.js";
import * as fs from "../system/fs.js";
import { encodeName } from "../system/names.js";

const FLAGS = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;
const CHUNK = 1 << 20;

/** Whether git's rules ignore a path; undefined if they say nothing of it. */
type Rules = (path: string) => boolean | undefined;

/** A file's content or a link's target. */
export function contentOnDisk(path: string, stats: fs.Stats, signal: AbortSignal | undefined): Content {
  if (stats.isSymbolicLink()) return contentOf(encodeName(fs.readlink(path)));
  const size = Number(stats.size);
  return {
    size,
    async *chunks() {
      const fd = fs.open(path, FLAGS);
      try {
        for (let at = 0; at < size; at += CHUNK) {
          await nextTurn();
          throwIfAborted(signal);
          const chunk = Buffer.allocUnsafe(Math.min(CHUNK, size - at));
          if (fs.readAt(fd, chunk, at) < chunk.length) {
            throw new WsArchiveError("IO", `${quote(path)} shrank while it was read`, "run it again", {
              paths: [path],
            });
          }
          yield chunk;
        }
      } finally {
        fs.close(fd);
      }
    },
  };
}

export interface ListingRules {
  /** The lines of git's `info/exclude`. */
  exclude: string[];
  /** True for a path that is compared whatever the patterns say, false for one that never is. */
  overrule(path: string): boolean | undefined;
  signal: AbortSignal | undefined;
}

/** The files and links in a folder, less `.git` and what its `.gitignore` files name. It follows no link. */
export async function listFolder(
  top: string,
  { exclude, overrule, signal }: ListingRules,
): Promise<Map<string, fs.Stats>> {
  const { default: ignore } = await import("ignore");
  const files = new Map<string, fs.Stats>();
  function rulesOf(folder: string, lines: string | string[]): Rules {
    const matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
    return (path) => {
      const { ignored, unignored } = matcher.test(path.slice(folder.length));
      return ignored || (unignored ? false : undefined);
    };
  }
  let count = 0;
  async function visit(folder: string, outer: Rules): Promise<void> {
    const file = `${top}/${folder}.gitignore`;
    const own = fs.ifPresent(() => fs.lstat(file))?.isFile()
      ? rulesOf(folder, fs.readFile(file).toString())
      : undefined;
    const rules: Rules = own ? (path) => own(path) ?? outer(path) : outer;
    for (const name of fs.readdir(`${top}/${folder}`)) {
      if (++count % 200 === 0) await nextTurn();
      throwIfAborted(signal);
      const path = folder + name;
      const stats = name === ".git" ? undefined : fs.ifPresent(() => fs.lstat(`${top}/${path}`));
      if (!stats || !(overrule(path) ?? !rules(stats.isDirectory() ? `${path}/` : path))) continue;
      if (stats.isDirectory()) await visit(`${path}/`, rules);
      else if (stats.isFile() || stats.isSymbolicLink()) files.set(path, stats);
    }
  }
  await visit("", rulesOf("", exclude));
  return files;
}
