// `ws-archive mcp`: the server for any MCP client. The build bundles it apart, so that only that command loads it.
import { fileURLToPath } from "node:url";
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  inputRequired,
  inputResponse,
  McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Archiver, Notice, Progress, WsArchiveError } from "../../index.js";
import { toWsArchiveError } from "../../report/errors.js";
import { formatCount } from "../../report/text.js";
import { failedOutcome } from "../result.js";
import { quoted } from "../wording.js";
import type { Call } from "./actions.js";
import { type Scope, scopeAmong, scopeOf } from "./scope.js";
import { INSTRUCTIONS, TOOLS } from "./tools.js";

export interface McpOptions {
  archiver: Archiver;
  /** The default is the repository around the working folder, or else those of the client's roots. */
  repositories: string[] | undefined;
  /** Stops the calls under way, and the server. */
  signal: AbortSignal;
  /** What a person should be told, such as that a key was made. */
  onNotices(notices: Notice[]): void;
}

type Request = ServerContext["mcpReq"];

const FAILURES = ["active", "invalid_scope", "not_found", "error"];
const PROGRESS_EVERY_MS = 200;

/** Serves on stdin and stdout, in whichever revision of the protocol the client opens with, until stdin ends. */
export async function serveMcp({ archiver, repositories, signal, onNotices }: McpOptions): Promise<void> {
  const folder = process.cwd();
  const own = await (repositories ? scopeOf(archiver, repositories, folder) : scopeAmong(archiver, [folder]));
  // A process that works in a worktree keeps every agent from archiving it.
  process.chdir("/");

  const passOn: Call["passOn"] = async (call) => {
    const result = await call.catch((error: WsArchiveError) => {
      onNotices(error.notices);
      throw error;
    });
    onNotices(result.notices);
    return result;
  };
  const nowhere = {
    status: "invalid_scope",
    note: `This server has no repository: it was started in ${quoted(folder)}, which is in none, and the client offers no root that is. Tell the user to start the client in a repository, or to add --repo DIR to the server's arguments.`,
  };

  const connection = serveStdio(() => {
    const server = new McpServer({ name: "ws-archive", version: PACKAGE_VERSION }, { instructions: INSTRUCTIONS });
    for (const [name, { run, action, ...description }] of Object.entries(TOOLS)) {
      server.registerTool(name, description, async (input, { mcpReq: request }) => {
        // The folder may have become a repository, and roots may change, so each call looks again.
        let scope: Scope | undefined = own ?? (await scopeAmong(archiver, [folder]));
        if (!scope && hasRoots(server, request)) {
          if (!request.inputResponses) return inputRequired({ inputRequests: { roots: inputRequired.listRoots() } });
          scope = await scopeAmong(archiver, rootsIn(request));
        }
        const call = { archiver, passOn, options: { signal: request.signal, onProgress: progressSender(request) } };
        return answer({ action, ...(scope ? await run(scope, call, input).catch(failed) : nowhere) });
      });
    }
    return server;
  });
  // Closing stops each call at its next safe point.
  signal.addEventListener("abort", () => void connection.close());
}

/** Since revision 2026-07-28 a client says so with each request, and before that once. */
function hasRoots({ server }: McpServer, { envelope }: Request): boolean {
  const sent = (envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY];
  return (sent ?? server.getClientCapabilities())?.roots !== undefined;
}

function rootsIn({ inputResponses }: Request): string[] {
  const response = inputResponse(inputResponses, "roots");
  return (response.kind === "roots" ? response.roots : []).flatMap(({ uri }) => {
    try {
      return fileURLToPath(uri);
    } catch {
      return []; // It is on another machine.
    }
  });
}

/** The library is another bundle, so its errors are known by their name. */
function failed(error: WsArchiveError): object {
  return failedOutcome(error.name === "WsArchiveError" ? error : toWsArchiveError(error));
}

function answer(result: object): CallToolResult {
  // JSON has no undefined, so this drops the keys without a value.
  const text = JSON.stringify(result);
  const structuredContent = JSON.parse(text);
  return { content: [{ type: "text", text }], structuredContent, isError: FAILURES.includes(structuredContent.status) };
}

/** The protocol wants a number that only grows, and our steps each count from 0. So it counts the notifications. */
function progressSender({ _meta, notify }: Request): ((progress: Progress) => void) | undefined {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let last = { phase: "", at: 0, progress: 0 };
  return ({ phase, files, totalFiles }) => {
    if (phase === last.phase && performance.now() - last.at < PROGRESS_EVERY_MS) return;
    last = { phase, at: performance.now(), progress: last.progress + 1 };
    const message = `${phase}: ${formatCount(files)}${totalFiles > 0 ? ` of ${formatCount(totalFiles)}` : ""} files`;
    const params = { progressToken, progress: last.progress, message };
    notify({ method: "notifications/progress", params }).catch(() => undefined);
  };
}
