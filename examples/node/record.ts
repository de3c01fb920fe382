// Records one item, then a person's judgement of it. `npm run generate` writes schema.d.ts.
import { randomUUID } from "node:crypto";
import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

const papayya = createClient<paths>({
  baseUrl: process.env.PAPAYYA_BASE_URL,
  headers: { "X-Api-Key": process.env.PAPAYYA_API_KEY },
});

const id = randomUUID(); // with the same id, sending it again stores nothing twice
const output = { summary: "The parcel arrived on time." };

const sent = await papayya.POST("/api/v1/ingest/", {
  body: {
    items: [
      {
        id,
        agent: "summarizer",
        item_id: "ticket-41",
        partition_key: "acme",
        input: { text: "The parcel came two weeks late." },
        steps: [{ label: "summarize", output, llm: { model: "gpt-4o-mini", input_tokens: 40, output_tokens: 9 } }],
        output,
      },
    ],
  },
});
if (sent.error) throw new Error(sent.error.error.message);
// One bad record does not fail its batch, so a sender must read `rejected`.
for (const rejection of sent.data.rejected) throw new Error(rejection.message);

const signal = await papayya.POST("/api/v1/signals/", {
  body: { item: id, verdict: "bad", reason: "It says the opposite of the ticket." },
});
if (signal.error) throw new Error(signal.error.error.message);

console.log(`Recorded and flagged ${signal.data.item}.`);
