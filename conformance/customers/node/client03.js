// The client of the JS SDK 0.3, and Google's ADK, whose RemoteA2AAgent calls through it.
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";

const methods = {
  send: "sendMessage",
  stream: "sendMessageStream",
  get: "getTask",
  cancel: "cancelTask",
  subscribe: "resubscribeTask",
  setPush: "setTaskPushNotificationConfig",
  getPush: "getTaskPushNotificationConfig",
  listPush: "listTaskPushNotificationConfig",
  deletePush: "deleteTaskPushNotificationConfig",
};
const cards = new Map();

async function* delegate(agentCard, clientFactory, texts) {
  const { InMemoryRunner, RemoteA2AAgent } = await import("@google/adk");
  const runner = new InMemoryRunner({ agent: new RemoteA2AAgent({ name: "vendor", agentCard, clientFactory }) });
  for (const text of texts) {
    for await (const event of runner.runEphemeral({ userId: "customer", newMessage: { role: "user", parts: [{ text }] } })) {
      const { content, partial, turnComplete, errorMessage } = event;
      yield { content, partial, turnComplete, errorMessage };
    }
  }
}

await serveClient(async function* ({ agent, binding, op, params }, fetchImpl) {
  const transport = binding === "JSONRPC" ? new JsonRpcTransportFactory({ fetchImpl }) : new RestTransportFactory({ fetchImpl });
  const factory = new ClientFactory({ transports: [transport] });
  if (op === "delegate") return yield* delegate(cards.get(agent), factory, params);
  if (op === "card") cards.set(agent, await new DefaultAgentCardResolver().resolve(agent, params.path));

  const client = await factory.createFromAgentCard(cards.get(agent));
  if (op === "card") return yield cards.get(agent);
  if (op === "extendedCard") return yield await client.getAgentCard();
  const answer = client[methods[op]](params);
  yield* Symbol.asyncIterator in answer ? answer : [answer];
});
