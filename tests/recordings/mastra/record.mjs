// Records one workflow run for each case: `npm install --ignore-scripts && node record.mjs`.
import { setTimeout as sleep } from "node:timers/promises";
import { collect } from "../js-collector.mjs";

process.env.MASTRA_TELEMETRY_DISABLED = "1";
const { Mastra } = await import("@mastra/core");
const { Agent } = await import("@mastra/core/agent");
const { InMemoryStore } = await import("@mastra/core/storage");
const { createTool } = await import("@mastra/core/tools");
const { createStep, createWorkflow } = await import("@mastra/core/workflows");
const { Observability } = await import("@mastra/observability");
const { OtelExporter } = await import("@mastra/otel-exporter");
const { z } = await import("zod");

const schemas = { inputSchema: z.any(), outputSchema: z.any() };
const step = (id, failures = 0, retries = 0) =>
  createStep({ id, retries, ...schemas, async execute({ inputData }) {
    await sleep(20);
    if (failures-- > 0) throw new Error(`${id} is down`);
    return inputData;
  } });
const approve = createStep({ id: "approve", ...schemas, execute: async ({ resumeData, suspend }) => resumeData ?? suspend({}) });

// A scripted model, which asks for the tool until it has worked.
let turn = 0;
const model = {
  specificationVersion: "v2", provider: "scripted", modelId: "scripted", supportedUrls: {},
  async doGenerate() {
    await sleep(20);
    const asks = ++turn < 3;
    const call = { type: "tool-call", toolCallId: `call-${turn}`, toolName: "lookup", input: '{"order":7}' };
    return {
      content: [asks ? call : { type: "text", text: "Found." }],
      finishReason: asks ? "tool-calls" : "stop",
      usage: { inputTokens: 10, outputTokens: 5, totalTokens: 15 },
      warnings: [],
    };
  },
};
const lookup = createTool({ id: "lookup", description: "Find an order.", inputSchema: z.object({ order: z.number() }), async execute() {
  await sleep(20);
  if (turn === 1) throw new Error("lookup is down");
  return { found: true };
} });

const flow = (id) => createWorkflow({ id, ...schemas }).then(step("reserve"));
const workflows = {
  // charge fails twice, and then works.
  retried: flow("retried").then(step("charge", 2, 3)).then(step("ship")).commit(),
  // charge fails on both of its attempts, and the run with it.
  failed: flow("failed").then(step("charge", 9, 1)).then(step("ship")).commit(),
  suspended: flow("suspended").then(approve).then(step("ship")).commit(),
  parallel: flow("parallel").parallel([step("charge"), step("pack")]).map(async () => ({})).then(step("ship")).commit(),
};
const collector = collect(24319);
const exporter = new OtelExporter({
  provider: { custom: { endpoint: "http://127.0.0.1:24319/v1/traces", protocol: "http/json" } },
  signals: { logs: false },
});
const mastra = new Mastra({
  workflows,
  agents: { clerk: new Agent({ id: "clerk", name: "clerk", instructions: "Help.", model, tools: { lookup } }) },
  logger: false,
  storage: new InMemoryStore(),
  observability: new Observability({ configs: { otel: { serviceName: "orders", exporters: [exporter] } } }),
});
async function save(name) {
  await sleep(300);
  await exporter.flush();
  collector.save(`${name}.jsonl`);
}
for (const name of Object.keys(workflows)) {
  const run = await mastra.getWorkflow(name).createRun();
  if ((await run.start({ inputData: { order: 7 } })).status === "suspended") {
    await save("waiting");
    await run.resume({ step: "approve", resumeData: { approved: true } });
  }
  await save(name === "suspended" ? "resumed" : name);
}
await mastra.getAgent("clerk").generate("Where is order 7?");
await save("agent");
process.exit();
