// An agent on the JS SDK 0.3.
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler } from "@a2a-js/sdk/server/express";

function publisher({ taskId, contextId, userMessage }, bus) {
  const says = (text) => text && { kind: "message", messageId: randomUUID(), role: "agent", parts: [{ kind: "text", text }] };
  const artifact = (parts, append) =>
    bus.publish({ kind: "artifact-update", taskId, contextId, append, artifact: { artifactId: "answer", parts } });
  return {
    text: userMessage?.parts[0].text ?? "",
    task: () => bus.publish({ kind: "task", id: taskId, contextId, status: { state: "working" }, history: [userMessage] }),
    reply: (text) => bus.publish({ ...says(text), contextId }),
    chunk: (text, append) => artifact([{ kind: "text", text }], append),
    echo: () => artifact(userMessage.parts),
    status(state, text) {
      const status = { state, message: says(text), timestamp: new Date().toISOString() };
      bus.publish({ kind: "status-update", taskId, contextId, status, final: true });
    },
  };
}

await serve((app, url) => {
  const [card, extended] = settings.cards.map((written) => JSON.parse(written.replaceAll(settings.origin, url)));
  const store = new InMemoryTaskStore();
  const requestHandler = new DefaultRequestHandler(card, store, executor(publisher), undefined, undefined, undefined, extended);
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/a2a/rpc", authenticate, jsonRpcHandler({ requestHandler, userBuilder }));
  app.use("/a2a/http", authenticate, restHandler({ requestHandler, userBuilder }));
});
