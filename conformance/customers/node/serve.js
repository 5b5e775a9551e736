// This text comes before each program's own. They run in the folder where their SDK is installed.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import express from "express";

const settings = JSON.parse(process.argv[1]);
process.stdin.on("end", () => process.exit()).resume();

// Serves what build makes of an app on loopback, and then prints its URL.
async function serve(build) {
  const app = express();
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  build(app, url);
  console.log(url);
  console.log = console.info = console.debug = console.error; // nobody reads stdout now
}

// Serves a client. A request names an operation, and is answered with a line for each of its results.
function serveClient(operate) {
  return serve((app) =>
    app.post("/", express.json(), async ({ body: call }, response) => {
      const write = (line) => response.write(`${JSON.stringify(line)}\n`);
      const abandoned = new AbortController();
      response.on("close", () => abandoned.abort());
      const fetchImpl = (url, init) => {
        const headers = new Headers(init?.headers);
        if (call.authorization) headers.set("Authorization", call.authorization);
        return fetch(url, { ...init, headers, signal: abandoned.signal });
      };
      try {
        for await (const result of operate(call, fetchImpl)) write({ result: result ?? null });
      } catch (error) {
        write({ error: `${error.name}: ${error.message}` });
      }
      response.end();
    }),
  );
}

function authenticate(request, response, next) {
  if (request.get("Authorization") === settings.authorization) return next();
  response.status(401).set("WWW-Authenticate", "Bearer").send("Who is calling?");
}

const userBuilder = async () => ({ isAuthenticated: true, userName: "customer" });

// The executor that the Go package documents. publisher(context, bus) publishes in one SDK's types.
function executor(publisher) {
  const contexts = new Map();
  const holds = new Map();
  return {
    async execute(context, bus) {
      const { taskId, contextId, task } = context;
      const publish = publisher(context, bus);
      const [word, argument] = publish.text.split(" ");
      if (word === "crash") throw new Error("crashed, as asked");
      if (word === "reply") return publish.reply("At once.");
      contexts.set(taskId, contextId);
      const released = word === "hold" && new Promise((release) => holds.set(taskId, release));
      if (!task) publish.task();
      if (word === "ask") return publish.status("input-required", "What else?");
      if (word === "fail") return publish.status("failed", "Failed, as asked.");
      if (word === "release") holds.get(argument)(true);
      if (word === "hold" && !(await released)) return;
      if (word === "chunks") ["one ", "two ", "three"].forEach((text, i) => publish.chunk(text, i > 0));
      else publish.echo();
      publish.status("completed");
    },
    async cancelTask(taskId, bus) {
      publisher({ taskId, contextId: contexts.get(taskId) }, bus).status("canceled");
      holds.get(taskId)?.(false);
    },
  };
}
