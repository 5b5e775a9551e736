// Google ADK, served by its toA2a.
import { BaseLlm, FunctionTool, LlmAgent, LongRunningFunctionTool, toA2a } from "@google/adk";
import { z } from "zod";

import { answer, failure, paced, question, thought } from "./script.js";

const says = (...parts) => ({ content: { role: "model", parts } });

class FakeModel extends BaseLlm {
  async *generateContentAsync({ contents }) {
    const { text, functionResponse } = contents.at(-1).parts[0];
    if (functionResponse) {
      yield says({ text: answer(functionResponse.response.pier) });
      return;
    }
    switch (text) {
      case "plain":
        yield says({ text: thought, thought: true }, { text: answer() });
        break;
      case "stream":
        // Like Gemini's, this stream is its pieces and then the whole.
        yield { ...says({ text: thought, thought: true }), partial: true };
        for await (const token of paced()) yield { ...says({ text: token }), partial: true };
        yield says({ text: thought, thought: true }, { text: answer() });
        break;
      case "tool":
        yield says({ functionCall: { name: "nearest_pier", args: {} } });
        break;
      case "ask":
        yield says({ functionCall: { id: "call-1", name: "ask_user", args: { question } } });
        break;
      default:
        throw new Error(failure);
    }
  }
}

export function createApp(url) {
  const tools = [
    new FunctionTool({ name: "nearest_pier", description: "Finds a pier.", execute: () => ({ pier: "North" }) }),
    new LongRunningFunctionTool({
      name: "ask_user",
      description: "Asks the user.",
      parameters: z.object({ question: z.string() }),
      execute: () => undefined,
    }),
  ];
  const model = new FakeModel({ model: "fake" });
  const agent = new LlmAgent({ name: "ferry", description: "Knows the timetable.", model, tools });
  const { hostname, port } = new URL(url);
  return toA2a(agent, { host: hostname, port, allowUnauthenticated: true });
}
