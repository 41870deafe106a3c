// What a model may say to the tool. Anything else is rejected, so no argument can reach an operation.
import { quoteSome } from "../report/text.js";
import { quoted } from "./wording.js";

/** A workspace as a model names it: exactly one of the two is not blank. Null counts as absent. */
export interface LifecycleTargetInput {
  /** The id of the task that owns the workspace. */
  taskId?: string | null | undefined;
  /** The id of the workspace. */
  workspaceId?: string | null | undefined;
}

/** The tool's input. Unknown keys are rejected. */
export interface LifecycleInput {
  /** What to do with every target. */
  action: "archive" | "unarchive";
  /** One or more. Ids are trimmed and repeats dropped. */
  targets: LifecycleTargetInput[];
  /** Lets the host stop a target's running turns before it is archived. */
  interrupt_active?: boolean | null | undefined;
  /** A key of xum's own schema, for which a model that fills that in sends null. Any other value is rejected. */
  force?: null | undefined;
  /** As `force`. */
  acknowledged_untracked_paths?: null | undefined;
}

/** A target after validation, with one trimmed id. */
export type LifecycleTarget = { taskId: string; workspaceId?: undefined } | { workspaceId: string; taskId?: undefined };

/** A Standard Schema that also gives its JSON Schema, which is what the AI SDK's `tool()` takes. */
export interface LifecycleSchema {
  /** The interface that standardschema.dev defines. */
  readonly "~standard": {
    readonly version: 1;
    readonly vendor: string;
    readonly types?: { readonly input: LifecycleInput; readonly output: LifecycleInput } | undefined;
    readonly validate: (
      value: unknown,
    ) => { readonly value: LifecycleInput; readonly issues?: undefined } | { readonly issues: { message: string }[] };
    readonly jsonSchema: {
      readonly input: () => Record<string, unknown>;
      readonly output: () => Record<string, unknown>;
    };
  };
}

/** xum's own schema has these too. Our JSON Schema does not offer them, so that no model is tempted. */
const ONLY_NULL = ["force", "acknowledged_untracked_paths"];

export function createSchema(): LifecycleSchema {
  return {
    "~standard": {
      version: 1,
      vendor: "ws-archive",
      validate(value) {
        const message = problemOf(value);
        return message === undefined ? { value: value as LifecycleInput } : { issues: [{ message }] };
      },
      jsonSchema: { input: jsonSchema, output: jsonSchema },
    },
  };
}

/** A new object each time: the AI SDK changes the one that it is given. */
export function jsonSchema(): Record<string, unknown> {
  const nullable = (type: string, description: string): object => ({
    anyOf: [{ type }, { type: "null" }],
    description,
  });
  const target = {
    type: "object",
    properties: {
      taskId: nullable("string", "The id of the task that owns the workspace."),
      workspaceId: nullable("string", "The id of the workspace."),
    },
    additionalProperties: false,
  };
  return {
    type: "object",
    properties: {
      action: { type: "string", enum: ["archive", "unarchive"], description: "What to do with every target." },
      targets: {
        type: "array",
        minItems: 1,
        items: target,
        description: "The workspaces. Give exactly one of taskId and workspaceId for each.",
      },
      interrupt_active: nullable("boolean", "Stop a target's running turns before archiving it."),
    },
    required: ["action", "targets"],
    additionalProperties: false,
  };
}

/** Why the value is not a `LifecycleInput`; undefined if it is one. */
export function problemOf(value: unknown): string | undefined {
  const problem = keysProblem(value, "the input", ["action", "targets", "interrupt_active"], ONLY_NULL);
  if (problem !== undefined) return problem;
  const { action, targets, interrupt_active } = value as Record<string, unknown>;
  if (action !== "archive" && action !== "unarchive") return 'action must be "archive" or "unarchive"';
  if (typeof (interrupt_active ?? false) !== "boolean") return "interrupt_active must be true, false or null";
  if (!Array.isArray(targets) || targets.length === 0) return "targets must be a list of at least one target";
  return Array.from(targets, targetProblem).find((found) => found !== undefined);
}

/** The targets of a valid input, in order and without repeats. */
export function uniqueTargets(input: LifecycleInput): LifecycleTarget[] {
  const targets = input.targets.map(({ taskId, workspaceId }): LifecycleTarget => {
    return taskId?.trim() ? { taskId: taskId.trim() } : { workspaceId: workspaceId?.trim() as string };
  });
  return [...new Map(targets.map((target) => [JSON.stringify(target), target])).values()];
}

function targetProblem(target: unknown, index: number): string | undefined {
  const name = `targets[${index}]`;
  const problem = keysProblem(target, name, ["taskId", "workspaceId"]);
  if (problem !== undefined) return problem;
  const { taskId, workspaceId } = target as Record<string, unknown>;
  const ids = [taskId ?? "", workspaceId ?? ""];
  if (!ids.every((id) => typeof id === "string")) return `the ids of ${name} must be strings`;
  const given = ids.filter((id) => id.trim() !== "");
  return given.length === 1 ? undefined : `${name} must have exactly one of taskId and workspaceId`;
}

function keysProblem(value: unknown, name: string, keys: string[], onlyNull: string[] = []): string | undefined {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return `${name} must be an object`;
  const unknown = Object.entries(value).find(
    ([key, given]) => !keys.includes(key) && !(onlyNull.includes(key) && (given ?? null) === null),
  )?.[0];
  return unknown === undefined
    ? undefined
    : `${name} has the unknown key ${quoted(unknown)}; it takes ${quoteSome(keys)}`;
}
