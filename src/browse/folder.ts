// Reading a folder on disk, to compare it with a snapshot.
import { setImmediate as nextTurn } from "node:timers/promises";
import { readText } from "../git/files/disk.js";
import { throwIfAborted, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type Content, contentOf } from "../snapshot/content.js";
import type { Entry } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { encodeName, parentOf } from "../system/names.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";

const FLAGS = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;
const CHUNK = 1 << 20;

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

/** Whether git's rules ignore a path; undefined if they say nothing of it. */
type Rules = (path: string) => boolean | undefined;

/**
 * Marks the entries of a folder that its `.gitignore` files, or the lines in `exclude`, name. The folder need be no
 * checkout. `known` says of a path whether it is ignored whatever the patterns say.
 */
export async function markIgnored(top: string, entries: Entry[], exclude: string[], known: Rules): Promise<void> {
  const { default: ignore } = await import("ignore");
  function rulesOf(folder: string, lines: string | string[]): Rules {
    const matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
    return (path) => {
      const { ignored, unignored } = matcher.test(path.slice(folder.length + 1));
      return ignored || (unignored ? false : undefined);
    };
  }
  const lists = await filterPaced(entries, ({ path, type }) => type === "file" && path.endsWith("/.gitignore"));
  const withList = new Set(lists.map(({ path }) => parentOf(path)));
  const all: Rules = () => true;
  const within = new Map([["", rulesOf("files", exclude)]]);
  await eachPaced(entries, (entry) => {
    const { path, type } = entry;
    const outer = within.get(parentOf(path)) as Rules;
    const isNamed = path !== "files" && outer(type === "folder" ? `${path}/` : path);
    if (known(path) ?? isNamed) entry.git = "ignored";
    if (type !== "folder") return;
    const list = !isNamed && withList.has(path) && readText(`${top}${path.slice("files".length)}/.gitignore`);
    const own = list ? rulesOf(path, list) : undefined;
    within.set(path, isNamed ? all : own ? (inner) => own(inner) ?? outer(inner) : outer);
  });
}
