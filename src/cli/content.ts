// Prints a file's content or a patch: as it is to a pipe or a file, and escaped on a terminal.
import { isUtf8 } from "node:buffer";
import type { Command } from "commander";
import type { CatOptions, CatResult, DiffOptions, DiffResult, Write } from "../index.js";
import { printable } from "../report/text.js";
import { optionsOf } from "./calls.js";
import { hasColour, reportNotices, sayJson } from "./output.js";
import { openSession } from "./session.js";

const COLOURS: Record<string, number> = { "diff ": 1, "--- ": 1, "+++ ": 1, "@@": 36, "+": 32, "-": 31 };

export async function printContent(command: Command, method: "cat" | "diff"): Promise<void> {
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
    const escaped = text.replaceAll("\r\n", "\n").replace(/[^\t\n]+/g, printable);
    await put(method === "diff" && hasColour(stdout) ? paintPatch(escaped) : escaped);
  }
  const write: Write = stdout.isTTY ? (chunk) => show(decoder.decode(chunk, { stream: true })) : put;
  const output = session.json ? {} : { write, binary: !stdout.isTTY };
  const choices = { ...optionsOf(command), ...output } as CatOptions & DiffOptions;
  try {
    const result = await session.call(
      (archiver, options) => archiver[method]({ ...options, ...choices }) as Promise<CatResult & DiffResult>,
    );
    const field = method === "cat" ? "content" : "patch";
    if (session.json) sayJson({ ...result, ...encode(field, result[field] as Uint8Array) });
    await show(decoder.decode());
    if (!endsLine) await show("\n");
    reportNotices(result.notices);
  } catch (error) {
    // The handler of stdout's errors has said what there is to say.
    if (!isClosed) throw error;
  }
}

function paintPatch(text: string): string {
  return text.replace(/^(diff |--- |\+\+\+ |@@|\+|-).*/gm, (line, start) => `\x1b[${COLOURS[start]}m${line}\x1b[0m`);
}

function encode(field: string, bytes: Uint8Array): object {
  const encoding = isUtf8(bytes) ? "utf8" : "base64";
  return { [field]: Buffer.from(bytes).toString(encoding), encoding };
}
