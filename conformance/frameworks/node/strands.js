// Strands Agents, served by its A2AExpressServer.
import { Agent, Model, tool } from "@strands-agents/sdk";
import { A2AExpressServer } from "@strands-agents/sdk/a2a/express";
import express from "express";
import { z } from "zod";

import { answer, failure, paced, thought } from "./script.js";

async function* block(type, pieces, { field = "text", start } = {}) {
  yield { type: "modelContentBlockStartEvent", start };
  for await (const piece of pieces) yield { type: "modelContentBlockDeltaEvent", delta: { type, [field]: piece } };
  yield { type: "modelContentBlockStopEvent" };
}

class FakeModel extends Model {
  getConfig() {
    return { modelId: "fake", contextWindowLimit: 100_000 };
  }

  async *stream(messages) {
    const { type, text } = messages.at(-1).content[0];
    yield { type: "modelMessageStartEvent", role: "assistant" };
    switch (type === "toolResultBlock" ? "plain" : text) {
      case "plain":
        yield* block("textDelta", [answer()]);
        break;
      case "stream":
        yield* block("reasoningContentDelta", [thought]);
        yield* block("textDelta", paced());
        break;
      case "tool":
        yield* block("toolUseInputDelta", ["{}"], {
          field: "input",
          start: { type: "toolUseStart", name: "nearest_pier", toolUseId: "call-1" },
        });
        break;
      default:
        throw new Error(failure);
    }
    yield { type: "modelMessageStopEvent", stopReason: text === "tool" ? "toolUse" : "endTurn" };
  }
}

export function createApp(url) {
  const tools = [tool({ name: "nearest_pier", description: "Finds a pier.", inputSchema: z.object({}), callback: () => "North" })];
  const agentFactory = () => new Agent({ model: new FakeModel(), tools, printer: false });
  const server = new A2AExpressServer({ name: "ferry", description: "Knows the timetable.", httpUrl: url, agentFactory });
  return express().use(server.createMiddleware());
}
