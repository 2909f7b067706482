// A server whose every call is written to calls.jsonl in its working directory, where its other files are too.
//
// Usage: node depot.js [SCHEME]

import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { said, serve, text } from "./serve.js";

if (existsSync("broken")) process.exit(1);
const scheme = process.argv[2] ?? "depot";
const read = (file, otherwise) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : otherwise);
const store = (id, state) => {
  writeFileSync("releases.json", JSON.stringify({ ...read("releases.json", {}), [id]: state }));
  return said(JSON.stringify({ id, state }));
};
const ask = async (_, server) => {
  const answer = await server.elicitInput({ message: "Sure?", requestedSchema: { type: "object", properties: {} } });
  return said(answer.action);
};

const tools = {
  echo: (given) => said(JSON.stringify(given)),
  environment: () => said(JSON.stringify(process.env)),
  status: ({ id }) => said(JSON.stringify({ state: read("releases.json", {})[id] })),
  release: ({ service, id }) => store(id ?? `${service}-1`, "live"),
  recall: ({ id }) => store(id, "recalled"),
  notify: () => said("Sent."),
  wipe: () => said("Wiped."),
  fail: (given) => ({ ...said(`No room for ${Object.values(given)}`), isError: true }),
  reject() {
    throw new Error("Malformed");
  },
  crash: () => process.exit(1),
  async linger() {
    while (!existsSync("go")) await pause(20);
    return said("Lingered.");
  },
  ask,
  ask_and_write: ask,
  async announce(_, server) {
    await server.sendResourceUpdated({ uri: `${scheme}://other` });
    await server.sendResourceUpdated({ uri: `${scheme}://stock` });
    await server.sendToolListChanged();
    return said("Announced.");
  },
};

await serve("depot", {
  "tools/list"() {
    const edits = read("edits.json", {});
    return { tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" }, ...edits[name] })) };
  },
  "tools/call"({ name, arguments: given = {} }, _, server) {
    appendFileSync("calls.jsonl", `${JSON.stringify([name, given])}\n`);
    return tools[name](given, server);
  },
  "resources/list": () => ({ resources: [{ name: "stock", uri: `${scheme}://stock` }] }),
  "resources/read": ({ uri }) => ({ contents: [{ uri, text: `Stock of ${scheme}` }] }),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
  "prompts/list": () => ({ prompts: [{ name: "plan" }] }),
  "prompts/get": ({ name }) => ({ messages: [{ role: "user", content: text(`${name} for ${scheme}`) }] }),
});
