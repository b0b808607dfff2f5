import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";
import { readPage } from "./book.mjs";

const tools = {
  read_page: tool({ inputSchema: z.object({ page: z.number() }), execute: readPage }),
};
const messages = [];
for (const task of process.argv.slice(2)) {
  messages.push({ role: "user", content: task });
  const result = streamText({ model: openai("gpt-4.1"), messages, tools, stopWhen: stepCountIs(40) });
  console.log(await result.text);
  messages.push(...(await result.response).messages);
}
