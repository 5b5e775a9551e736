// The client of the JS SDK 1.x, with its support for 0.3 if the settings ask for that.
import * as sdk from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { importJWK } from "jose";

// Each operation's method, and the types of its request and its result.
const operations = {
  send: ["sendMessage", sdk.SendMessageRequest, { toJSON: (result) => (result.messageId ? sdk.Message : sdk.Task).toJSON(result) }],
  stream: ["sendMessageStream", sdk.SendMessageRequest, sdk.StreamResponse],
  get: ["getTask", sdk.GetTaskRequest, sdk.Task],
  cancel: ["cancelTask", sdk.CancelTaskRequest, sdk.Task],
  subscribe: ["resubscribeTask", sdk.SubscribeToTaskRequest, sdk.StreamResponse],
  list: ["listTasks", sdk.ListTasksRequest, sdk.ListTasksResponse],
  setPush: ["createTaskPushNotificationConfig", sdk.TaskPushNotificationConfig, sdk.TaskPushNotificationConfig],
  getPush: ["getTaskPushNotificationConfig", sdk.GetTaskPushNotificationConfigRequest, sdk.TaskPushNotificationConfig],
  listPush: ["listTaskPushNotificationConfig", sdk.ListTaskPushNotificationConfigsRequest, sdk.ListTaskPushNotificationConfigsResponse],
  deletePush: ["deleteTaskPushNotificationConfig", sdk.DeleteTaskPushNotificationConfigRequest, { toJSON: () => null }],
};
const cards = new Map();

await serveClient(async function* ({ agent, binding, op, params }, fetchImpl) {
  // The SDK's check is given each card as it was served, since it overlooks the security schemes of one that it has parsed.
  let served;
  const keepingCopy = (...request) => fetchImpl(...request).then((response) => (served = response).clone());
  const options = { fetchImpl: op === "verifyExtended" ? keepingCopy : fetchImpl, legacyCompat: { enabled: settings.compatible } };
  const cardResolver = new DefaultAgentCardResolver(options);
  const verify = sdk.verifyAgentCardSignature(async (kid) => {
    const { keys } = await (await fetch(`${agent}/.well-known/jwks.json`)).json();
    return importJWK(keys.find((key) => key.kid === kid), "ES256");
  });
  if (op === "verify") return yield await verify(await (await fetch(agent + params.path)).json());
  if (op === "card") cards.set(agent, await cardResolver.resolve(agent));

  const transport = binding === "JSONRPC" ? new JsonRpcTransportFactory(options) : new RestTransportFactory(options);
  const client = await new ClientFactory({ transports: [transport], cardResolver }).createFromAgentCard(cards.get(agent));
  if (op === "card") return yield sdk.AgentCard.toJSON(cards.get(agent));
  if (op === "extendedCard") return yield sdk.AgentCard.toJSON(await client.getAgentCard());
  if (op === "verifyExtended") {
    await client.getAgentCard();
    const { result, ...card } = await served.json();
    return yield await verify(result ?? card);
  }

  const [method, Request, Result] = operations[op];
  const answer = client[method](Request.fromJSON(params));
  for await (const result of Symbol.asyncIterator in answer ? answer : [answer]) yield Result.toJSON(result);
});
