/** For the AI SDK's mock model: it calls a tool with each input in turn, and then says that it is done. */
export function toolCalls(toolName, inputs) {
  const left = [...inputs];
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  return async () => {
    const input = JSON.stringify(left.shift());
    const call = { type: "tool-call", toolCallId: `call-${left.length}`, toolName, input };
    const [part, unified] = input ? [call, "tool-calls"] : [{ type: "text", text: "Done." }, "stop"];
    return { content: [part], finishReason: { unified }, usage, warnings: [] };
  };
}
