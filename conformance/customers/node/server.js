// An agent on the JS SDK 1.x.
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler } from "@a2a-js/sdk/server/express";

function publisher({ taskId, contextId, userMessage, task: stored }, bus) {
  const request = userMessage && Message.toJSON(userMessage);
  const says = (text) => text && { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
  const artifact = (parts, append) => {
    const update = { taskId, contextId, append, artifact: { artifactId: "answer", parts } };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
  };
  const working = Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" }, history: [request ?? {}] });
  if (stored) bus.publish(AgentEvent.task({ ...stored, status: working.status })); // this SDK wants each turn to open with one
  return {
    text: request?.parts[0].text ?? "",
    task: () => bus.publish(AgentEvent.task(working)),
    reply: (text) => bus.publish(AgentEvent.message(Message.fromJSON({ ...says(text), contextId }))),
    chunk: (text, append) => artifact([{ text }], append),
    echo: () => artifact(request.parts),
    status(name, text) {
      const state = `TASK_STATE_${name.toUpperCase().replace("-", "_")}`;
      const status = { state, message: says(text), timestamp: new Date().toISOString() };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    },
  };
}

await serve((app, url) => {
  const [card, extended] = settings.cards.map((written) => AgentCard.fromJSON(JSON.parse(written.replaceAll(settings.origin, url))));
  Object.defineProperty(card, "toJSON", { value: () => AgentCard.toJSON(card) }); // or it is served in the SDK's own types
  const store = new InMemoryTaskStore();
  const requestHandler = new DefaultRequestHandler(card, store, executor(publisher), undefined, undefined, undefined, extended);
  const legacyCompat = { enabled: card.supportedInterfaces.some((i) => i.protocolVersion === "0.3") };
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler, legacyCompat }));
  app.use("/a2a/rpc", authenticate, jsonRpcHandler({ requestHandler, userBuilder, legacyCompat }));
  app.use("/a2a/http", authenticate, restHandler({ requestHandler, userBuilder, legacyCompat }));
});
