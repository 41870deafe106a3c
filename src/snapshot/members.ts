// Reads a tar by its own headers, for when the entry list is gone. After a gap it starts again at the next frame that
// begins with a header.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Header } from "tar-stream";
import { isCount } from "../system/shape.js";
import { blankEntry, type Entry, type EntryType } from "./entry.js";
import type { WalkedFrame } from "./salvage.js";

/** Takes one member. `close` is called exactly once. */
export interface MemberSink {
  /** Bytes that are not `sound` came from a damaged stretch. Only `authentic` ones are known to be as written. */
  write(bytes: Uint8Array, isSound: boolean, isAuthentic: boolean): void;
  close(isWhole: boolean): void;
}

/** The entry is as unchecked as its header. Unless that is authentic, even its name or its link's target may be wrong. */
export type OpenMember = (entry: Entry, isAuthentic: boolean) => MemberSink | undefined;

interface Stretch {
  /** Resolves to false once tar-stream has met something that is no header. */
  write(bytes: Buffer, isSound: boolean, isAuthentic: boolean): Promise<boolean>;
  end(): Promise<void>;
}

const TYPES: Record<string, EntryType> = {
  file: "file",
  link: "file",
  directory: "folder",
  symlink: "symlink",
  fifo: "fifo",
};

export async function readMembers(frames: AsyncIterable<WalkedFrame>, open: OpenMember): Promise<void> {
  let stretch: Stretch | undefined;
  async function endStretch(): Promise<void> {
    const ended = stretch;
    stretch = undefined;
    await ended?.end();
  }
  try {
    for await (const { content, sound, authentic, follows } of frames) {
      if (!follows) await endStretch();
      if (!stretch && content.toString("latin1", 257, 262) !== "ustar") continue;
      stretch ??= await startStretch(open);
      const goesOn =
        (await stretch.write(content.subarray(0, authentic), true, true)) &&
        (await stretch.write(content.subarray(authentic, sound), true, false)) &&
        (await stretch.write(content.subarray(sound), false, false));
      if (!goesOn) await endStretch();
    }
  } finally {
    await endStretch();
  }
}

async function startStretch(open: OpenMember): Promise<Stretch> {
  const { extract } = await import("tar-stream");
  // With no room in its buffer, it says "drain" after each write.
  const tar = extract({ highWaterMark: 1 });
  const failures: unknown[] = [];
  let current: MemberSink | undefined;
  let isSound = true;
  let isAuthentic = true;
  let isClosed = false;
  let wake = (): void => undefined;

  /** What a sink throws must reach the caller, and not pass for damage. */
  function guarded(act: () => void): void {
    try {
      if (failures.length === 0) act();
    } catch (error) {
      failures.push(error);
      tar.destroy();
    }
  }

  function closeCurrent(isWhole: boolean): void {
    const sink = current;
    current = undefined;
    sink?.close(isWhole);
  }

  tar.on("entry", (header, content, next) => {
    const entry = entryOf(header);
    let left = entry?.size;
    guarded(() => {
      current = entry && open(entry, isAuthentic);
      if (left === 0) closeCurrent(true);
    });
    content.on("data", (data) =>
      guarded(() => {
        const bytes = data as Buffer;
        current?.write(bytes, isSound, isAuthentic);
        left = (left ?? 0) - bytes.length;
        if (left === 0) closeCurrent(true);
      }),
    );
    content.on("end", () => setImmediate(next));
  });
  tar.on("error", () => undefined);
  tar.on("drain", () => wake());
  tar.on("close", () => {
    isClosed = true;
    wake();
  });

  return {
    async write(bytes, sound, authentic) {
      if (bytes.length === 0) return true;
      isSound = sound;
      isAuthentic = authentic;
      await new Promise<void>((resolve) => {
        wake = resolve;
        if (isClosed) resolve();
        else tar.write(bytes);
      });
      // The last member's bytes may still be on their way.
      await nextTurn();
      return !isClosed;
    },
    async end() {
      tar.destroy();
      closeCurrent(false);
      if (failures.length > 0) throw failures[0];
    },
  };
}

function entryOf({ name, type: kind, linkname, mode, uid, gid, size, mtime, pax }: Header): Entry | undefined {
  const type = Object.hasOwn(TYPES, kind) ? TYPES[kind] : undefined;
  const extended = (pax ?? {}) as Record<string, string | undefined>;
  const idOf = (value: unknown): number => (isCount(Number(value)) && Number(value) < 2 ** 32 ? Number(value) : 0);
  if (type === undefined || ((kind === "link" || kind === "symlink") && !linkname)) return undefined;
  return {
    ...blankEntry(name.replace(/\/$/, ""), type),
    mode: mode & 0o7777,
    uid: idOf(extended.uid ?? uid),
    gid: idOf(extended.gid ?? gid),
    mtime: (Number(extended.mtime) * 1000 || mtime.getTime() || 0) * 1000,
    size: kind === "file" ? size : 0,
    target: kind === "symlink" ? (linkname as string) : undefined,
    link: kind === "link" ? (linkname as string) : undefined,
  };
}
