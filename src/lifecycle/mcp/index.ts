// `ws-archive mcp`: the server for any MCP client. The build bundles it apart, so that only that command loads it.
export {};
