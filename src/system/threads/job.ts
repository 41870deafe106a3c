// A job is a function that the pool can run on either side of a thread boundary. src/worker.ts lists them.
import { type ErrorCode, WsArchiveError } from "../../report/errors.js";

export interface Job<Input, Output> {
  name: string;
  /** It holds no frame and no codec, so that many threads can run it. */
  isLean?: true;
  /** It makes or deletes its entries, and does not only look at them. */
  changesDisk?: true;
  /** Input and output must survive structured cloning. */
  run(input: Input): Output | Promise<Output>;
}

/** Turns inputs and outputs into a form that is cheaper to clone, and back. */
export interface Wire {
  send(message: unknown): unknown;
  receive(message: unknown): unknown;
}

export interface JobRequest {
  id: number;
  name: string;
  input: unknown;
}

export type JobReply = { id: number; output: unknown } | { id: number; error: SentError };

interface SentError {
  message: string;
  code?: string | undefined;
  syscall?: string | undefined;
  path?: string | undefined;
  hint?: string;
  paths?: string[];
  problem?: string | undefined;
}

/** Cloning an error would drop its class and its code. */
export function sendError(error: unknown): SentError {
  if (error instanceof WsArchiveError) {
    return { message: error.message, code: error.code, hint: error.hint, paths: error.paths, problem: error.problem };
  }
  const { message = String(error), code, syscall, path } = (error ?? {}) as NodeJS.ErrnoException;
  return { message, code, syscall, path };
}

export function receiveError({ message, code, syscall, path, hint, paths, problem }: SentError): Error {
  if (hint !== undefined) return new WsArchiveError(code as ErrorCode, message, hint, { paths, problem });
  return Object.assign(new Error(message), { code, syscall, path });
}
