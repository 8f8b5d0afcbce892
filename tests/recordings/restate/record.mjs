// Records one invocation for each case: `npm install --ignore-scripts && node record.mjs`, on Linux.
import { spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { createServer } from "node:http2";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import * as restate from "@restatedev/restate-sdk";
import { collect } from "../js-collector.mjs";

const tries = {};
const step = (ctx, name, failures = 0, options = {}) =>
  ctx.run(name, async () => {
    await sleep(20);
    const key = ctx.request().id + name;
    tries[key] = (tries[key] ?? 0) + 1;
    if (tries[key] <= failures) throw new Error(`${name} is down`);
  }, { initialRetryInterval: 50, ...options });

const handlers = {
  // charge fails twice, and then works.
  async retried(ctx) {
    await step(ctx, "reserve");
    await step(ctx, "charge", 2);
    await step(ctx, "ship");
  },
  // charge fails on both of its attempts, and the invocation with it.
  async failed(ctx) {
    await step(ctx, "reserve");
    await step(ctx, "charge", 9, { maxRetryAttempts: 2 });
  },
  // charge fails for good, and the handler makes up for it.
  async handled(ctx) {
    await step(ctx, "reserve");
    await ctx.run("charge", () => Promise.reject(new restate.TerminalError("declined"))).catch(() => step(ctx, "release"));
  },
  // The handler's own code fails once between two steps, and then it is suspended in a sleep.
  async between(ctx) {
    await step(ctx, "reserve");
    if (!tries.between) throw new Error((tries.between = "not in a step"));
    await ctx.sleep(1500);
    await step(ctx, "ship");
  },
};

const collector = collect(24318);
const services = [restate.service({ name: "Order", handlers, options: { inactivityTimeout: 500 } })];
createServer(restate.createEndpointHandler({ services })).listen(29080, "127.0.0.1");
const server = spawn(`node_modules/@restatedev/restate-server-linux-${process.arch}/bin/restate-server`, {
  stdio: "inherit",
  env: {
    DO_NOT_TRACK: "1",
    OTEL_BSP_SCHEDULE_DELAY: "200",
    RESTATE_DISABLE_TELEMETRY: "true",
    RESTATE_LOG_FILTER: "warn",
    RESTATE_NODE_NAME: "recording",
    RESTATE_BASE_DIR: mkdtempSync(`${tmpdir()}/restate-`),
    RESTATE_DEFAULT_NUM_PARTITIONS: "1",
    RESTATE_LISTEN_MODE: "tcp",
    RESTATE_BIND_IP: "127.0.0.1",
    RESTATE_ADVERTISED_HOST: "127.0.0.1",
    RESTATE_BIND_PORT: "25122",
    RESTATE_ADMIN__BIND_ADDRESS: "127.0.0.1:29070",
    RESTATE_INGRESS__BIND_ADDRESS: "127.0.0.1:28080",
    RESTATE_TRACING_SERVICES_ENDPOINT: "otlp+http://127.0.0.1:24318/v1/traces",
  },
});
const post = (url, body) =>
  fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
const register = () => post("http://127.0.0.1:29070/deployments", { uri: "http://127.0.0.1:29080" });
try {
  for (let left = 40; left && !(await register().catch(() => null))?.ok; left--) await sleep(500);
  for (const name of Object.keys(handlers)) {
    console.log(name, (await post(`http://127.0.0.1:28080/Order/${name}`, {})).status);
    await sleep(1000);
    collector.save(`${name}.pb`);
  }
} finally {
  server.kill();
}
process.exit();
