// A faulty gateway in front of a request handler. The Go package documents the faults.

// sever ends every connection.
export function behindGateway(Handler, fault, sever) {
  return class extends Handler {
    #seen = new Set();

    async sendMessage(params, context) {
      await this.#forward(params, context);
      return super.sendMessage(params, context);
    }

    async *sendMessageStream(params, context) {
      await this.#forward(params, context);
      yield* super.sendMessageStream(params, context);
    }

    // The first time that a message comes, it is delivered with nobody to hear the answer.
    async #forward(params, context) {
      if (this.#seen.has(params.message.messageId)) return;
      this.#seen.add(params.message.messageId);
      await super.sendMessage(structuredClone(params), context);
      if (fault === "lose") {
        sever();
        await new Promise(() => {});
      }
    }
  };
}
