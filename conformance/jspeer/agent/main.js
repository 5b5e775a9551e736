// Reads its configuration as one JSON line on stdin, serves on loopback, prints
// its URL as one line on stdout, and exits when stdin closes.
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { LegacyA2AService, legacyGrpcService } from "@a2a-js/sdk/compat/v0_3/server/grpc";
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { A2AService, grpcService } from "@a2a-js/sdk/server/grpc";
import grpc from "@grpc/grpc-js";
import express from "express";
import { Executor } from "./executor.js";
import { behindGateway } from "./gateway.js";
import { KeyedHandler, onceExtension } from "./once.js";
import { Signer } from "./signer.js";

const stdin = createInterface({ input: process.stdin }).on("close", () => process.exit(0));
const { version, identity, keyed, fault } = JSON.parse((await once(stdin, "line"))[0]);

const app = express();
const http = app.listen(0, "127.0.0.1");
await once(http, "listening");
const url = `http://127.0.0.1:${http.address().port}`;
const rpc = new grpc.Server();
const injector = rpc.createConnectionInjector(grpc.ServerCredentials.createInsecure());
const tcp = createServer((socket) => injector.injectConnection(socket)).listen(0, "127.0.0.1");
await once(tcp, "listening");
const rpcPort = tcp.address().port;

const sockets = new Set();
for (const server of [http, tcp]) {
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
}
const sever = () => sockets.forEach((socket) => socket.destroy());

let card = {
  name: "JS peer",
  description: "Echoes, streams, asks, holds and replies.",
  version: "1.0.0",
  provider: { organization: "a2agate conformance", url },
  supportedInterfaces: [
    { url: `${url}/jsonrpc`, protocolBinding: "JSONRPC", protocolVersion: version },
    { url: `${url}/rest`, protocolBinding: "HTTP+JSON", protocolVersion: version },
    { url: `127.0.0.1:${rpcPort}`, protocolBinding: "GRPC", protocolVersion: version },
  ],
  capabilities: { streaming: true, pushNotifications: true, extensions: keyed ? [onceExtension] : [] },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "echo", name: "Echo", description: "Returns what it is sent.", tags: ["test"] }],
};

const signer = identity ? new Signer(identity, card.supportedInterfaces[0].url) : undefined;
if (signer) {
  card = await signer.signCard(card, url);
  app.get("/.well-known/jwks.json", (_request, response) => response.json(signer.jwks()));
}

let Handler = keyed ? KeyedHandler : DefaultRequestHandler;
if (fault) Handler = behindGateway(Handler, fault, sever);
const requestHandler = new Handler(card, new InMemoryTaskStore(), new Executor(signer));
const legacyCompat = { enabled: version === "0.3" };
const options = { requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat };
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler, legacyCompat }));
app.use("/jsonrpc", jsonRpcHandler(options));
app.use("/rest", restHandler(options));
if (legacyCompat.enabled) rpc.addService(LegacyA2AService, legacyGrpcService(options));
else rpc.addService(A2AService, grpcService(options));

console.log(url);
// Nobody reads stdout after that line, and the SDK logs there.
console.log = console.info = console.error;
