// The official JS SDK 0.3, served by its DefaultRequestHandler. It has no model: the executor is the fake.
import { randomUUID } from "node:crypto";

import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

import { answer, failure, paced, question } from "./script.js";

async function execute({ taskId, contextId, task, userMessage }, bus) {
  const parts = (text) => [{ kind: "text", text }];
  const says = (text) => ({ kind: "message", messageId: randomUUID(), role: "agent", parts: parts(text) });
  const status = (state, message) =>
    bus.publish({ kind: "status-update", taskId, contextId, status: { state, message }, final: state !== "working" });
  const chunk = (text, append) =>
    bus.publish({ kind: "artifact-update", taskId, contextId, artifact: { artifactId: "answer", parts: parts(text) }, append });

  if (!task) bus.publish({ kind: "task", id: taskId, contextId, status: { state: "submitted" }, history: [userMessage] });
  status("working");
  const { text } = userMessage.parts[0];
  if (task) {
    chunk(answer(text));
  } else if (text === "plain") {
    chunk(answer());
  } else if (text === "stream") {
    let sent = 0;
    for await (const token of paced()) chunk(token, sent++ > 0);
  } else if (text === "statuses") {
    for await (const token of paced()) status("working", says(token));
  } else if (text !== "ask") {
    throw new Error(failure);
  }
  if (text === "ask") status("input-required", says(question));
  else status("completed");
  bus.finished();
}

export function createApp(url, executor = { execute }) {
  const card = {
    name: "ferry",
    description: "Knows the timetable.",
    version: "1.0.0",
    protocolVersion: "0.3.0",
    url,
    capabilities: { streaming: true },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [],
  };
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  return express()
    .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
    .use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
}
