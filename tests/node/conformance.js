// Runs the conformance suite against the gateway at URL, through a proxy on PORT that adds the key:
// the suite cannot send a credential. Host and Origin pass unchanged.
//
// Usage: node conformance.js URL KEY PORT

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";

const [url, key, port] = process.argv.slice(2);
const proxy = createServer((asked, answer) => {
  const headers = { ...asked.headers, authorization: `Bearer ${key}` };
  const onward = request(url, { method: asked.method, headers }, (given) => {
    answer.writeHead(given.statusCode, given.headers).flushHeaders();
    pipeline(given, answer, () => {});
  });
  onward.on("error", () => answer.destroy());
  asked.pipe(onward);
});
await once(proxy.listen(Number(port), "127.0.0.1"), "listening");

const suite = fileURLToPath(import.meta.resolve("@modelcontextprotocol/conformance/dist/index.js"));
const words = [suite, "server", "--suite", "all", "--url", `http://127.0.0.1:${port}/mcp`];
const [status] = await once(spawn(process.execPath, words, { stdio: "inherit" }), "exit");
process.exit(status ?? 1);
