// Uses the SDK as an application would, with only TYPESAFE_BASE_URL changed, and prints what it got.
import { choice, image, noul, score, TypeSafeClient } from "@typesafe-ai/sdk";

const sent = [];
const realFetch = globalThis.fetch;
globalThis.fetch = (url, options) => {
  sent.push(new Headers(options.headers).get("content-encoding"));
  return realFetch(url, options);
};

const client = new TypeSafeClient();
const leak = noul("Is fluid escaping?");
const { answers } = await client.systemOne({
  state: { report: "The floor under pump 4 is wet. ".repeat(60) },
  questions: {
    leak,
    who: choice("Who should attend?", { fitter: null, plumber: "Pipes" }),
    when: score("How soon?", ["next month", "this week", "today"]),
  },
});

const png = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), Buffer.alloc(2000)]);
const pictured = await client.systemOne(
  { state: { photo: image(png) }, questions: { leak } },
  { headers: { "TypeSafe-Danger-Zone-Images": "true" } },
);

console.log(JSON.stringify({ encoding: sent[0], answers, pictured: pictured.answers }));
