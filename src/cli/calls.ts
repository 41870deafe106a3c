// The action of a command that is one call of the library.
import type { Command } from "commander";
import type { Archiver, Notice } from "../index.js";
import { runCall } from "./session.js";

type Method = Exclude<keyof Archiver, "store" | "identity">;
type ResultOf<M extends Method> = Awaited<ReturnType<Archiver[M]>>;
type OptionsOf<M extends Method> = NonNullable<Parameters<Archiver[M]>[0]>;

/** Flags whose option in the library has another name. */
const RENAMED: Record<string, string> = {
  id: "workspaceId",
  idle: "idleMs",
  olderThan: "olderThanMs",
  free: "freeBytes",
  maxSize: "maxBytes",
  recipient: "recipients",
};

/** A command's own flags as options of the library, which checks them: `--dry-run` is `dryRun`, `--agent` is `origin`. */
export function flagsOf<M extends Method>(command: Command): Partial<OptionsOf<M>> {
  const { json, quiet, store, identity, yes, agent, ...flags } = command.opts();
  const options = Object.entries(flags).map(([name, value]) => [RENAMED[name] ?? name, value]);
  return Object.fromEntries(agent ? [...options, ["origin", "agent"]] : options);
}

/** Its flags and its arguments: `<workspace>` is `workspace`, and `<pattern...>` is `patterns`. */
export function optionsOf<M extends Method>(command: Command): OptionsOf<M> {
  const given = command.registeredArguments.flatMap((argument, index) => {
    const value = command.processedArgs[index];
    if (!argument.variadic) return [[argument.name(), value]];
    return value.length > 0 ? [[`${argument.name()}s`, value]] : [];
  });
  return { ...flagsOf(command), ...Object.fromEntries(given) };
}

/** For `.action()`. `exitCode` judges a result that is no error, whether it is printed or goes out as JSON. */
export function calls<M extends Method>(
  method: M,
  print: (result: ResultOf<M>, options: OptionsOf<M>, command: Command) => void,
  exitCode?: (result: ResultOf<M>) => number,
): (this: Command) => Promise<void> {
  return async function () {
    const options = optionsOf<M>(this);
    type Call = (options: object) => Promise<ResultOf<M> & { notices: Notice[] }>;
    const result = await runCall(
      this,
      (archiver, call) => (archiver[method] as unknown as Call)({ ...call, ...options }),
      (printed) => print(printed, options, this),
    );
    if (exitCode) process.exitCode ||= exitCode(result);
  };
}

/** For a flag that can be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** The argument and the option that name one snapshot. */
export function withSnapshotArgument(command: Command): Command {
  return command
    .argument("<workspace>", "an id, the path that it was archived from, or a snapshot file")
    .option("--snapshot <id>", "this snapshot: its id, its number, or -1 for the newest (default: the last)");
}
