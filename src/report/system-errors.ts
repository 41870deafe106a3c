// What an error of the operating system means, and what helps, in words.
import { quote } from "./text.js";

type Wording = [cause: string, hint: string];

const NO_PERMISSION: Wording = [
  "permission was denied",
  "run it as the user who owns that path, or check the permissions of it and its folder with ls -ld",
];
const TOO_MANY_OPEN: Wording = ["too many files are open", "raise the limit with ulimit -n, or close other programs"];
const DISK_FAILING: Wording = [
  "the disk reported a failure",
  "check that the disk is connected and healthy; ws-archive verify then shows whether the store is whole",
];
const DISK_AWAY: Wording = ["its disk no longer answers", "connect and mount that disk again"];
const NOT_SUPPORTED: Wording = ["its disk does not support that", "choose a place on a disk with a Unix file system"];

const WORDINGS: Record<string, Wording> = {
  EACCES: NO_PERMISSION,
  EPERM: ["that is not permitted", "run it as the path's owner, and check that the path is not marked immutable"],
  EROFS: ["its disk is read-only", "mount that disk for writing, or choose another place with --store or --to"],
  ENOENT: ["it is not there", "check the path, and that its disk is mounted and no other program is moving it"],
  ENOTDIR: ["a part of that path is a file, not a folder", "move that file away, or choose another path"],
  EISDIR: ["it is a folder, not a file", "move that folder away, or name a file"],
  EEXIST: ["something is there already", "move it away, or choose another path"],
  ENOTEMPTY: ["that folder is not empty", "stop the program that writes there, or choose another path"],
  ELOOP: ["links on that path lead in a circle", "find the link with ls -l, and correct it"],
  ENAMETOOLONG: ["the name is too long for its disk", "choose a shorter path"],
  EILSEQ: ["its disk does not accept that name", "choose a place on another disk"],
  EXDEV: ["it would have to move to another disk", "choose a place on the same disk; --keep removes nothing"],
  EBUSY: ["it is in use, perhaps as a mount point", "unmount it, or choose another path"],
  EFBIG: ["the file is too large for its disk", "choose a disk without that limit, and check ulimit -f"],
  EMLINK: ["it has as many links as its disk allows", "choose a place on another disk"],
  ENOMEM: ["memory ran out", "close other programs, or raise this one's memory limit"],
  EAGAIN: ["the system has no room for another process or thread", "close other programs, or raise ulimit -u"],
  EMFILE: TOO_MANY_OPEN,
  ENFILE: TOO_MANY_OPEN,
  EIO: DISK_FAILING,
  ESTALE: DISK_AWAY,
  ENOTCONN: DISK_AWAY,
  ENODEV: DISK_AWAY,
  ENOTSUP: NOT_SUPPORTED,
  ENOSYS: NOT_SUPPORTED,
};

const ACTS: [calls: RegExp, act: string][] = [
  [/^(mkdir|mkdtemp|symlink|link)$/, "make"],
  [/^(unlink|rmdir)$/, "remove"],
  [/^rename$/, "move"],
  [/^(write|f?truncate|fsync|copyfile)$/, "write"],
  [/(chmod|chown|utime)$/, "change"],
  [/^(read|scandir|readlink|realpath|[lf]?stat|statfs)$/, "read"],
  [/^spawn/, "start"],
];

/** For an error that has a `syscall`. */
export function explainSystemError(error: NodeJS.ErrnoException): { message: string; hint: string; paths: string[] } {
  const { code = "", syscall = "", path } = error;
  const [cause, hint] = WORDINGS[code] ?? [error.message, "check that path and its disk, and run ws-archive doctor"];
  const act = ACTS.find(([calls]) => calls.test(syscall))?.[1] ?? "use";
  if (syscall === "uv_cwd") {
    return { message: "the current folder no longer exists", hint: "change to another with cd", paths: [] };
  }
  const paths = path === undefined ? [] : [String(path)];
  return { message: `cannot ${act} ${paths.map(quote)[0] ?? "a file"}: ${cause}`, hint, paths };
}
