import OpenAI from "openai";
import { readPage } from "./book.mjs";

const parameters = { type: "object", properties: { page: { type: "integer" } } };
const tool = { name: "read_page", function: readPage, parse: JSON.parse, parameters };
const runner = new OpenAI().chat.completions.runTools(
  {
    model: "gpt-4.1",
    stream: true,
    messages: [{ role: "user", content: process.argv[2] }],
    tools: [{ type: "function", function: tool }],
  },
  { maxChatCompletions: 40 },
);
const [choice] = (await runner.finalChatCompletion()).choices;
console.log(`finish_reason=${choice.finish_reason} ${choice.message.content}`);
