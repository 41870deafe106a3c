// `ws-archive/lifecycle`: the tool that a model calls.
export type { LifecycleInput, LifecycleSchema, LifecycleTarget, LifecycleTargetInput } from "./input.js";
export type { LifecycleOutput, LifecycleResult, LifecycleStatus } from "./result.js";
export { createLifecycleTool, type LifecycleTool, type LifecycleToolOptions, type ResolvedWorkspace } from "./tool.js";
