// Usage: client.js CALLS (URL | COMMAND...). Makes the calls, and prints what happens.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [calls, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { capabilities: { sampling: {}, elicitation: {} } });
client.setNotificationHandler(types.ToolListChangedNotificationSchema, () => console.log("changed"));
client.setRequestHandler(types.CreateMessageRequestSchema, () => {
  console.log("sampled");
  return { role: "assistant", content: { type: "text", text: "42" }, model: "m" };
});
client.setRequestHandler(types.ElicitRequestSchema, () => {
  console.log("elicited");
  return { action: "accept", content: { ok: true } };
});
const printTools = async () => console.log((await client.listTools()).tools.map((tool) => tool.name).join());

await client.connect(
  command.startsWith("http:")
    ? new StreamableHTTPClientTransport(new URL(command))
    : new StdioClientTransport({ command, args, env: process.env }),
);
await printTools();
for (const [name, given] of JSON.parse(calls)) {
  const onprogress = () => console.log("progress");
  const result = await client.callTool({ name, arguments: given }, undefined, { onprogress });
  console.log(`${name}:${result.isError ? "refused" : "ok"}`);
}
await printTools();
await client.close();
