// Written by `tracekit hook pi --install`. It hands Pi's events to tracekit, and does what tracekit replies.
import { execFile } from "node:child_process";

const [program, ...args] = ["COMMAND"];

function send(name, ctx, fields) {
  const event = { hook_event_name: name, session_id: ctx.sessionManager.getSessionId(), ...fields };
  return new Promise((resolve) => {
    const child = execFile(program, args, { timeout: 60000 }, (error, stdout, stderr) => {
      try {
        if (error) throw error;
        resolve(JSON.parse(stdout || "{}"));
      } catch (cause) {
        const reason = stderr || `tracekit could not be run (${cause.message}); run \`tracekit hook pi --install\` again`;
        resolve(args.includes("--observe") ? { systemMessage: reason } : { decision: "deny", reason, failed: true });
      }
    });
    child.stdin.on("error", () => {}); // The callback above reports why it ended.
    child.stdin.end(JSON.stringify(event));
  }).then((reply) => {
    if (ctx.hasUI && (reply.systemMessage || reply.failed)) ctx.ui.notify(reply.systemMessage ?? reply.reason, "warning");
    return reply;
  });
}

const call = (event) => ({ tool_name: event.toolName, tool_use_id: event.toolCallId, tool_input: event.input });

export default function (pi) {
  let refusedStop = false;

  pi.on("input", async (event, ctx) => {
    refusedStop = false;
    const { failed } = await send("input", ctx, { prompt: event.text, source: event.source });
    if (failed && ctx.hasUI) return { action: "handled" }; // The person has been told why it was not sent.
  });

  pi.on("message_end", async ({ message }, ctx) => {
    if (message.role !== "assistant") return;
    const text = message.content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
    if (text) await send("message_end", ctx, { last_assistant_message: text });
  });

  pi.on("tool_call", async (event, ctx) => {
    const { decision, reason } = await send("tool_call", ctx, call(event));
    if (decision === "deny") return { block: true, reason };
    if (decision === "ask" && !(ctx.hasUI && (await ctx.ui.confirm("tracekit", reason)))) {
      return { block: true, reason: `${reason} The user has not allowed it, so it did not run.` };
    }
  });

  pi.on("tool_result", async (event, ctx) => {
    await send("tool_result", ctx, { ...call(event), tool_response: { content: event.content, isError: event.isError } });
  });

  pi.on("agent_before_settle", async (event, ctx) => {
    const reply = await send("agent_before_settle", ctx, { stop_hook_active: refusedStop, status: event.outcome });
    if (reply.decision !== "deny" || (reply.failed && refusedStop)) return;
    refusedStop = true;
    const entry = { type: "custom_message", customType: "tracekit", content: reply.reason, display: true };
    return { entries: [...event.entries, entry], continue: true };
  });
}
