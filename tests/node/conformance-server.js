// The tools, resources and prompts that the conformance suite expects to find behind the gateway.

import { setTimeout as pause } from "node:timers/promises";
import { said, serve, text } from "./serve.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const SILENCE = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAAB9AAACABAAZGF0YQIAAAAAAA==";
const image = { type: "image", data: PIXEL, mimeType: "image/png" };
const embedded = (uri, words) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: words } });
const titled = (...titles) => titles.map((title, n) => ({ const: `value${n + 1}`, title }));
const options = { type: "string", enum: ["option1", "option2", "option3"] };

async function elicit(server, message, properties) {
  const answer = await server.elicitInput({ message, requestedSchema: { type: "object", properties } });
  return said(`Elicitation completed: action=${answer.action}, content=${JSON.stringify(answer.content)}`);
}

const tools = {
  test_simple_text: () => said("This is a simple text response for testing."),
  test_image_content: () => ({ content: [image] }),
  test_audio_content: () => ({ content: [{ type: "audio", data: SILENCE, mimeType: "audio/wav" }] }),
  test_embedded_resource: () => ({ content: [embedded("test://embedded-resource", "Embedded.")] }),
  test_multiple_content_types: () => ({ content: [text("Mixed:"), image, embedded("test://mixed", "Embedded.")] }),
  test_error_handling: () => ({ ...said("This tool intentionally returns an error for testing"), isError: true }),
  json_schema_2020_12_tool: () => said("Done."),
  async test_tool_with_logging(_, __, server) {
    for (const data of ["Tool execution started", "Tool processing data", "Tool execution completed"]) {
      await server.sendLoggingMessage({ level: "info", data });
      await pause(50);
    }
    return said("Logged.");
  },
  async test_tool_with_progress({ _meta }, extra) {
    for (const progress of [0, 50, 100]) {
      const params = { progressToken: _meta.progressToken, progress, total: 100 };
      await extra.sendNotification({ method: "notifications/progress", params });
      await pause(50);
    }
    return said("Done.");
  },
  async test_sampling({ arguments: { prompt } }, _, server) {
    const answer = await server.createMessage({ messages: [{ role: "user", content: text(prompt) }], maxTokens: 100 });
    return said(`LLM response: ${answer.content.text}`);
  },
  test_elicitation: ({ arguments: { message } }, _, server) =>
    elicit(server, message, { username: { type: "string" }, email: { type: "string" } }),
  test_elicitation_sep1034_defaults: (_, __, server) =>
    elicit(server, "Defaults", {
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  test_elicitation_sep1330_enums: (_, __, server) =>
    elicit(server, "Enums", {
      untitledSingle: options,
      titledSingle: { type: "string", oneOf: titled("First Option", "Second Option", "Third Option") },
      legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
      untitledMulti: { type: "array", items: options },
      titledMulti: { type: "array", items: { anyOf: titled("First Choice", "Second Choice", "Third Choice") } },
    }),
};

const inputSchema = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { type: "object", properties: { street: { type: "string" }, city: { type: "string" } } } },
  properties: { prompt: { type: "string" }, message: { type: "string" }, address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};

const resources = {
  "test://static-text": { mimeType: "text/plain", text: "This is the content of the static text resource." },
  "test://static-binary": { mimeType: "image/png", blob: PIXEL },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched." },
};

const prompts = {
  test_simple_prompt: () => [text("This is a simple prompt for testing.")],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri, "Embedded."), text("Read it.")],
  test_prompt_with_image: () => [image, text("Please analyze the image above.")],
};

const named = (all, more) => Object.keys(all).map((name) => ({ name, description: `About ${name}`, ...more?.(name) }));

await serve("conformance", {
  "tools/list": () => ({ tools: named(tools, () => ({ inputSchema })) }),
  "tools/call": (params, ...rest) => tools[params.name](params, ...rest),
  "resources/list": () => ({ resources: named(resources, (uri) => ({ uri })) }),
  "resources/templates/list": () => ({
    resourceTemplates: [{ name: "data", uriTemplate: "test://template/{id}/data" }],
  }),
  "resources/read": ({ uri }) => ({
    contents: [{ uri, ...(resources[uri] ?? { text: `Data for ID: ${uri.split("/")[3]}` }) }],
  }),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
  "prompts/list": () => ({ prompts: named(prompts) }),
  "prompts/get": (params) => ({
    messages: prompts[params.name](params.arguments).map((content) => ({ role: "user", content })),
  }),
  "completion/complete": ({ argument }) => ({ completion: { values: [`${argument.value}is`] } }),
});
