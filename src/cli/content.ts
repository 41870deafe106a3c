// Prints a file's content or a patch: as it is to a pipe or a file, and escaped on a terminal.
import { isUtf8 } from "node:buffer";
import type { Command } from "commander";
import type { Archiver, CallOptions, Notice } from "../index.js";
import { printable } from "../report/text.js";
import { reportNotices, sayJson } from "./output.js";
import { openSession } from "./session.js";

type Write = (chunk: Uint8Array) => Promise<void>;

interface ContentCommand<R> {
  /** `write` is absent with --json. */
  use(archiver: Archiver, options: CallOptions & { write?: Write }): Promise<R>;
  /** The key under which the result has the bytes when it gets no `write`. */
  field: keyof R;
  /** Adds colour to text that has been escaped. */
  paint?(text: string): string;
}

export async function runContentCall<R extends { notices: Notice[] }>(
  command: Command,
  { use, field, paint = (text) => text }: ContentCommand<R>,
): Promise<void> {
  const session = await openSession(command);
  const { stdout } = process;
  const decoder = new TextDecoder();
  let isClosed = false;
  let endsLine = true;
  function put(data: Uint8Array | string): Promise<void> {
    return new Promise((resolve, reject) => {
      // A reader that has stopped reading must not keep Ctrl-C waiting.
      const stop = (): void => reject(session.signal.reason);
      session.signal.addEventListener("abort", stop);
      stdout.write(data, (error) => {
        session.signal.removeEventListener("abort", stop);
        isClosed ||= Boolean(error);
        if (error) reject(error);
        else resolve();
      });
    });
  }
  async function show(text: string): Promise<void> {
    if (text === "") return;
    endsLine = text.endsWith("\n");
    const colour = !process.env.NO_COLOR && process.env.TERM !== "dumb";
    const escaped = text.replaceAll("\r\n", "\n").replace(/[^\t\n]+/g, printable);
    await put(colour ? paint(escaped) : escaped);
  }
  const write: Write = stdout.isTTY ? (chunk) => show(decoder.decode(chunk, { stream: true })) : put;
  try {
    const result = await session.call((archiver, options) =>
      use(archiver, session.json ? options : { ...options, write }),
    );
    if (session.json) sayJson({ ...result, ...encode(field, result[field] as Uint8Array) });
    await show(decoder.decode());
    if (!endsLine) await show("\n");
    reportNotices(result.notices);
  } catch (error) {
    // The handler of stdout's errors has said what there is to say.
    if (!isClosed) throw error;
  }
}

function encode(field: PropertyKey, bytes: Uint8Array): object {
  const encoding = isUtf8(bytes) ? "utf8" : "base64";
  return { [field]: Buffer.from(bytes).toString(encoding), encoding };
}

/** The argument and the option that name one snapshot. */
export function withSnapshotArgument(command: Command): Command {
  return command
    .argument("<workspace>", "an id, the path that it was archived from, or a snapshot file")
    .option("--snapshot <id>", "this snapshot: its id, its number, or -1 for the newest (default: the last)");
}
