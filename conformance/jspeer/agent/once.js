// Keyed messages, written from the profile's text, with a store in memory.
import { createHash, randomBytes } from "node:crypto";
import { Message } from "@a2a-js/sdk";
import { A2AError, RequestMalformedError, UnsupportedOperationError } from "@a2a-js/sdk/errors";
import { DefaultRequestHandler } from "@a2a-js/sdk/server";
import { requestDigest } from "./signer.js";

const EXTENSION = "urn:a2agate:once:v1";
const KEY = `${EXTENSION}:key`;
const WINDOW_SECONDS = 3600;
const store = randomBytes(9).toString("base64url");

export const onceExtension = { uri: EXTENSION, params: { store, window: String(WINDOW_SECONDS) } };

const faultKinds = { unknown: A2AError, unavailable: UnsupportedOperationError };

function fault(name) {
  const Kind = faultKinds[name] ?? RequestMalformedError;
  return new Kind({ message: `Nothing was run: the message's key is ${name}.`, metadata: { a2agateOnce: name } });
}

// The SDK gives its errors with a reason of their own only before it runs the executor.
const turnedAway = (error) => error instanceof A2AError && error.reason !== "INTERNAL_ERROR";

export class KeyedHandler extends DefaultRequestHandler {
  // By the key's hash: what was asked, and a promise of the first answer.
  #records = new Map();

  sendMessage(params, context) {
    return this.#once(params, context, (unkeyed) => super.sendMessage(unkeyed, context));
  }

  async *sendMessageStream(params, context) {
    let rest;
    const first = await this.#once(params, context, async (unkeyed) => {
      rest = super.sendMessageStream(unkeyed, context);
      return (await rest.next()).value.payload.value;
    });
    try {
      yield { payload: { $case: "messageId" in first ? "message" : "task", value: first } };
      for (let next; rest && !(next = await rest.next()).done; ) yield next.value;
    } finally {
      // The SDK stores only the events that are read, and a caller who has left will be back for the task.
      for await (const _ of rest ?? []);
    }
  }

  async #once(params, context, run) {
    const { [KEY]: key, ...metadata } = params.message?.metadata ?? {};
    if (key === undefined) return run(params);
    const [, keyStore] = (typeof key === "string" && key.match(/^([\w-]{1,64})\.[\w-]{22,128}$/)) || [];
    if (!keyStore) throw fault("malformed");
    if (keyStore !== store) throw fault("unavailable");

    const { taskId, contextId } = params.message;
    const asked = JSON.stringify([requestDigest(Message.toJSON(params.message)), taskId, contextId, params.tenant]);
    const hash = createHash("sha256").update(key).digest("hex");
    const known = this.#records.get(hash);
    if (!known) return this.#record(hash, asked, run({ ...params, message: { ...params.message, metadata } }));
    if (known.asked !== asked) throw fault("reused");

    let answer;
    try {
      answer = await known.answer;
    } catch (error) {
      if (turnedAway(error)) return this.#once(params, context, run);
      throw fault("unknown");
    }
    if ("messageId" in answer) return answer;
    return this.getTask({ id: answer.id, historyLength: params.configuration?.historyLength }, context);
  }

  #record(hash, asked, answer) {
    this.#records.set(hash, { asked, answer });
    const expiry = setTimeout(() => this.#records.delete(hash), WINDOW_SECONDS * 1000);
    answer.catch((error) => {
      if (!turnedAway(error)) return;
      clearTimeout(expiry);
      this.#records.delete(hash);
    });
    return answer;
  }
}
