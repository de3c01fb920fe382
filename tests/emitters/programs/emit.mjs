// `emit.mjs 5|6|7|7-legacy` holds the conversations through that version of the Vercel AI SDK.
import { readFileSync } from "node:fs";
import { trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { z } from "zod";

const version = process.argv[2];
const tracing = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
tracing.register();

const isLatest = version.startsWith("7");
const ai = await import(isLatest ? "ai" : `ai${version}`);
const { createOpenAI } = await import(`openai${version[0]}`);
if (isLatest) {
  const { OpenTelemetry, LegacyOpenTelemetry } = await import("@ai-sdk/otel");
  ai.registerTelemetry(version === "7" ? new OpenTelemetry() : new LegacyOpenTelemetry());
}
const options = {
  model: createOpenAI({ baseURL: process.env.PROVIDER_URL, apiKey: "none" }).chat("gpt-4o"),
  tools: {
    track: ai.tool({
      inputSchema: z.object({ parcel: z.number() }),
      execute: async ({ parcel }) => `${parcel} is in transit`,
    }),
  },
  stopWhen: ai.stepCountIs(3),
  experimental_telemetry: { isEnabled: true, functionId: "parcels" },
};

for (const { id, tenant, question, stream } of JSON.parse(readFileSync("conversations.json"))) {
  const attributes = { "papayya.agent": process.env.OTEL_SERVICE_NAME, "papayya.item_id": id, "papayya.tenant": tenant };
  await trace.getTracer("app").startActiveSpan("request", { attributes }, async (root) => {
    const request = { ...options, prompt: question };
    await (stream ? ai.streamText(request).consumeStream() : ai.generateText(request));
    root.end();
  });
}
await new Promise((resolve) => setTimeout(resolve, 50)); // a stream's spans end after its last chunk
await tracing.shutdown();
