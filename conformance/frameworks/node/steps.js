// The official JS SDK 0.3, with an executor that sends the steps in each message: see conversation_test.go.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";

import { createApp as createSDKApp } from "./sdk.js";

async function execute({ taskId, contextId, task, userMessage }, bus) {
  const status = (state, message) =>
    bus.publish({ kind: "status-update", taskId, contextId, status: { state, message }, final: state !== "working" });
  if (!task) bus.publish({ kind: "task", id: taskId, contextId, status: { state: "submitted" }, history: [userMessage] });
  status("working");
  for (const step of userMessage.parts[0].text.split("|")) {
    await setTimeout(2); // so that a first read finds the task at work
    const [kind, text] = step.split("=");
    const parts = [{ kind: "text", text, metadata: { adk_thought: kind === "thought" } }];
    if (kind === "artifact" || kind === "thought") {
      bus.publish({ kind: "artifact-update", taskId, contextId, artifact: { artifactId: randomUUID(), parts } });
    } else {
      const state = { says: "working", asks: "input-required", ends: "completed" }[kind];
      status(state, text && { kind: "message", messageId: randomUUID(), role: "agent", parts });
    }
  }
  bus.finished();
}

export const createApp = (url) => createSDKApp(url, { execute });
