// Uses the SDK as an application would, with only OPENAI_BASE_URL changed, and prints what it got.
import OpenAI from "openai";

const client = new OpenAI({ maxRetries: 0 });
const model = "big";
const content = process.argv[2];
const messages = [{ role: "user", content }];
const parameters = {
  type: "object",
  properties: { city: { type: "string" } },
  required: ["city"],
  additionalProperties: false,
};
const seen = {};

const { data, response } = await client.chat.completions.create({ model, messages }).withResponse();
seen.outcome = response.headers.get("x-cascade-outcome");
seen.chat = data.choices[0].message.content;

const helper = client.chat.completions.stream({ model, messages, stream_options: { include_usage: true } });
seen.deltas = "";
helper.on("content", (delta) => (seen.deltas += delta));
const streamed = await helper.finalChatCompletion();
seen.streamed = streamed.choices[0].message.content;
seen.streamedTokens = streamed.usage.total_tokens;

const response_format = { type: "json_schema", json_schema: { name: "answer", strict: true, schema: parameters } };
seen.parsed = (await client.chat.completions.parse({ model, messages, response_format })).choices[0].message.parsed;

const lookup = { name: "lookup", description: "", parameters, parse: JSON.parse, function: ({ city }) => city };
const tools = [{ type: "function", function: lookup }];
const runner = client.chat.completions.runTools({ model, messages, tools, stream: true });
seen.toolResult = await runner.finalFunctionToolCallResult();

const first = await client.responses.create({ model, input: content });
seen.response = first.output_text;

const events = client.responses.stream({ model, input: content, previous_response_id: first.id });
seen.responseDeltas = "";
events.on("response.output_text.delta", ({ delta }) => (seen.responseDeltas += delta));
seen.responseStatus = (await events.finalResponse()).status;

seen.error = await client.chat.completions.create({ model, messages: [] }).catch((error) => error.constructor.name);

console.log(JSON.stringify(seen));
