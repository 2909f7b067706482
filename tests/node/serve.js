// Serves handlers on standard input and output with the official SDK.

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

export const text = (words) => ({ type: "text", text: words });
export const said = (words) => ({ content: [text(words)] });

/** `handlers` are by method. Each gets the request's parameters, the SDK's extras and the server. */
export async function serve(name, handlers) {
  const capabilities = {
    tools: { listChanged: true },
    prompts: {},
    resources: { subscribe: true },
    completions: {},
    logging: {},
  };
  const server = new Server({ name, version: "1.0.0" }, { capabilities });
  server.fallbackRequestHandler = async ({ method, params }, extra) => {
    if (!handlers[method]) throw Object.assign(new Error("Method not found"), { code: -32601 });
    return handlers[method](params, extra, server);
  };
  await server.connect(new StdioServerTransport());
}
