// Makes calls with the official TypeScript client, and prints what it saw. Its plan is JSON, as in check_mcp.py.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { command, env, url, key, stateless, calls } = JSON.parse(process.argv[2]);
const transport = url
  ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { authorization: `Bearer ${key}` } } })
  : new StdioClientTransport({ command: command[0], args: command.slice(1), env });
const client = new Client(
  { name: "check", version: "1" },
  { versionNegotiation: { mode: stateless ? "auto" : "legacy" } },
);
await client.connect(transport);

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const [name, given] of calls) {
  let progress = 0;
  const result = await client.callTool({ name, arguments: given }, { onprogress: () => progress++ });
  results.push({ failed: result.isError ?? false, text: result.content[0].text, progress });
}
console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion(), tools, results }));
await client.close();
