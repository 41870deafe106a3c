// A scripted model that speaks the streaming APIs of Anthropic, OpenAI and Google, on loopback.
//   node model.mjs PORT FOLDER COMMAND...    serves for as long as the command runs
// A prompt that says "SCENE name" gets the calls that FOLDER/scenes.json lists under that name, one a request, and
// then a last word. A call is { shell } or { tool, input }. Every request is added to FOLDER/requests.jsonl.
import { spawn } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text as readAll } from "node:stream/consumers";

const [port, folder, command, ...args] = process.argv.slice(2);
const scenes = JSON.parse(readFileSync(`${folder}/scenes.json`, "utf8"));
const LAST_WORD = "The scene is over.";

/** Each API as: the pieces of its conversation, its tools, its shell, and the events that carry a call or none. */
const anthropic = {
  pieces: ({ messages }) =>
    messages.flatMap(({ content }) => (typeof content === "string" ? { text: content } : content)),
  isResult: ({ type }) => type === "tool_result",
  tools: ({ tools = [] }) => tools,
  shell: (command) => ({ tool: "Bash", input: { command } }),
  events(call, id) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [block, delta] = call
      ? [
          { type: "tool_use", id, name: call.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(call.input) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text: LAST_WORD },
        ];
    return [
      {
        type: "message_start",
        message: { id, type: "message", role: "assistant", model: "scripted", content: [], usage },
      },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

const openai = {
  pieces: ({ input }) => input.flatMap((item) => item.content ?? item),
  isResult: ({ type }) => type === "function_call_output",
  tools: ({ tools = [] }) =>
    tools.flatMap((tool) => tool.tools?.map(({ name }) => ({ name, namespace: tool.name })) ?? tool),
  shell: (cmd) => ({ tool: "exec_command", input: { cmd } }),
  events(call, id) {
    const item = call
      ? {
          type: "function_call",
          call_id: id,
          name: call.name,
          namespace: call.namespace,
          arguments: JSON.stringify(call.input),
        }
      : { type: "message", id, role: "assistant", content: [{ type: "output_text", text: LAST_WORD }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
};

const google = {
  pieces: ({ contents }) => contents.flatMap(({ parts }) => parts),
  isResult: (part) => "functionResponse" in part,
  tools: ({ tools = [] }) => tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations),
  shell: (command) => ({ tool: "run_shell_command", input: { command } }),
  events(call) {
    const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: LAST_WORD };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

const APIS = [
  [/\/messages(\?|$)/, anthropic],
  [/\/responses$/, openai],
  [/:streamGenerateContent/, google],
];

/** Clients put a server's name before those of its tools. A tool that is not on offer ends the scene. */
function nextCall(api, request) {
  const pieces = api.pieces(request);
  const start = pieces.findLastIndex(({ text }) => /SCENE \w/.test(text ?? ""));
  const scene = scenes[/SCENE (\w+)/.exec(pieces[start]?.text ?? "")?.[1]];
  const step = scene?.[pieces.slice(start).filter(api.isResult).length];
  if (!step) return undefined;
  const { tool, input } = step.shell ? api.shell(step.shell) : step;
  const offered = api.tools(request).find(({ name }) => name === tool || name?.endsWith(`_${tool}`));
  return offered && { name: offered.name, namespace: offered.namespace, input };
}

let count = 0;
const server = createServer(async (request, response) => {
  const body = await readAll(request);
  const api = APIS.find(([path]) => path.test(request.url))?.[1];
  if (!api) return response.writeHead(404).end();
  appendFileSync(`${folder}/requests.jsonl`, `${JSON.stringify(JSON.parse(body))}\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of api.events(nextCall(api, JSON.parse(body)), `id_${process.pid}_${Date.now()}_${count++}`)) {
    response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
});
server.listen(Number(port), "127.0.0.1", () => {
  spawn(command, args, { stdio: "inherit" }).on("exit", (code) => process.exit(code ?? 1));
});
