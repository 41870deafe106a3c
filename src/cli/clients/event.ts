// The JSON object that a client sends its hook. It may hold the prompt, so no message repeats any of it.
import { usageError } from "../output.js";

export type Event = Record<string, unknown>;

/** Stops at the end of the object, because a harness may keep the pipe open. */
export async function readEvent(mostMiB: number, hint: string): Promise<Event> {
  if (process.stdin.isTTY) throw usageError("the hook reads an event from stdin, which is a terminal", hint);
  let text = "";
  let [depth, isInString, isEscaped] = [0, false, false];
  for await (const chunk of process.stdin.setEncoding("utf8")) {
    for (const character of chunk as string) {
      if (text === "" && character.trim() === "") continue;
      text += character;
      if (isEscaped) isEscaped = false;
      else if (character === '"') isInString = !isInString;
      else if (isInString) isEscaped = character === "\\";
      else if (character === "{") depth++;
      else if (character === "}") depth--;
      if (depth <= 0) return parseEvent(text, hint);
    }
    if (text.length > mostMiB << 20) throw usageError(`the event on stdin is over ${mostMiB} MiB`, hint);
  }
  return parseEvent(text, hint);
}

function parseEvent(text: string, hint: string): Event {
  try {
    return { ...JSON.parse(text) };
  } catch {
    throw usageError(text === "" ? "stdin held no event" : "the event on stdin is not a JSON object", hint);
  }
}
