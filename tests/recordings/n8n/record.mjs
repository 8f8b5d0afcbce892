// Records a workflow, its executions and their spans: `npm install && node record.mjs && python scrub.py`.
// Charge fails on both tries of the first execution. That is retried, and Charge works on its second try.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { collect, scrubbed } from "../js-collector.mjs";

const node = (name, type, typeVersion, parameters = {}, more = {}) =>
  ({ id: name, name, type: `n8n-nodes-base.${type}`, typeVersion, position: [0, 0], parameters, ...more });
const to = (...names) => ({ main: [names.map((name) => ({ node: name, type: "main", index: 0 }))] });
const workflow = {
  name: "Order",
  settings: { executionOrder: "v1" },
  nodes: [
    node("Ordered", "webhook", 2, { path: "order" }, { webhookId: "order" }),
    node("Reserve", "noOp", 1),
    node("Charge", "httpRequest", 4.2, { url: "http://127.0.0.1:25680/" }, { retryOnFail: true, maxTries: 2, waitBetweenTries: 50 }),
    node("Ship", "noOp", 1),
    node("Notify", "noOp", 1),
  ],
  connections: { Ordered: to("Reserve"), Reserve: to("Charge"), Charge: to("Ship", "Notify") },
};

let charges = 0;
createServer((_, response) => {
  response.writeHead(++charges < 4 ? 503 : 200, { "content-type": "application/json" }).end('{"amount":7}');
}).listen(25680, "127.0.0.1");
const collector = collect(24320);
const off = ["DIAGNOSTICS", "VERSION_NOTIFICATIONS", "VERSION_NOTIFICATIONS_WHATS_NEW", "TEMPLATES", "PERSONALIZATION",
  "DYNAMIC_BANNERS", "COMMUNITY_PACKAGES", "VERIFIED_PACKAGES", "LICENSE_AUTO_RENEW", "PYTHON"];
const server = spawn(process.execPath, ["node_modules/n8n/bin/n8n", "start"], {
  stdio: "inherit",
  env: {
    ...Object.fromEntries(off.map((name) => [`N8N_${name}_ENABLED`, "false"])),
    PATH: process.env.PATH,
    DO_NOT_TRACK: "1",
    OTEL_BSP_SCHEDULE_DELAY: "200",
    N8N_USER_FOLDER: mkdtempSync(`${tmpdir()}/n8n-`),
    N8N_DISABLED_MODULES: "mcp-registry,community-packages,insights,instance-ai",
    N8N_DISABLE_UI: "true",
    N8N_LISTEN_ADDRESS: "127.0.0.1",
    N8N_PORT: "25678",
    N8N_RUNNERS_BROKER_LISTEN_ADDRESS: "127.0.0.1",
    N8N_RUNNERS_BROKER_PORT: "25679",
    N8N_OTEL_ENABLED: "true",
    N8N_OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:24320",
  },
});
const headers = { "content-type": "application/json" };
async function call(path, body) {
  const response = await fetch(`http://127.0.0.1:25678/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  if (response.headers.has("set-cookie")) headers.cookie = response.headers.get("set-cookie").split(";")[0];
  return response.json();
}
try {
  for (let left = 20; left && !(await call("healthz/readiness").catch(() => null)); left--) await sleep(1000);
  await sleep(3000);
  await call("rest/owner/setup", { email: "owner@example.com", firstName: "A", lastName: "B", password: `A1${randomUUID()}` });
  const scopes = (await call("rest/api-keys/scopes")).data;
  headers["x-n8n-api-key"] = (await call("rest/api-keys", { label: "recording", scopes, expiresAt: null })).data.rawApiKey;
  const { id } = await call("api/v1/workflows", workflow);
  await call(`api/v1/workflows/${id}/activate`, {});
  for (const [path, body] of [["webhook/order"], ["api/v1/executions/1/retry", {}], ["webhook/order"]]) {
    await sleep(3000);
    await call(path, body);
  }
  await sleep(3000);
  const { name, nodes, connections, settings } = await call(`api/v1/workflows/${id}`);
  writeFileSync("workflow.json", scrubbed({ name, nodes, connections, settings }) + "\n");
  writeFileSync("executions.json", scrubbed(await call("api/v1/executions?includeData=true")) + "\n");
  collector.save("spans.pb");
} catch (error) {
  console.error(error);
} finally {
  server.kill();
}
process.exit();
