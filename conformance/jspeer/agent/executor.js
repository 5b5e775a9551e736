// The agent's behaviour, chosen by the first word of the request. The Go package
// documents the words.
import { randomUUID } from "node:crypto";
import { Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";

const agentMessage = (ids, parts) => ({ ...ids, messageId: randomUUID(), role: "ROLE_AGENT", parts });

function publishStatus(bus, ids, state, message, metadata) {
  const status = { state: `TASK_STATE_${state}`, message, timestamp: new Date().toISOString() };
  bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status, metadata })));
}

export class Executor {
  #signer;
  #contexts = new Map();
  #held = new Map();

  constructor(signer) {
    this.#signer = signer;
  }

  async execute({ userMessage, taskId, contextId, task }, bus) {
    const ids = { taskId, contextId };
    const request = Message.toJSON(userMessage);
    const text = request.parts?.[0]?.text ?? "";
    const [word, count] = task && text !== "ask" ? [] : text.split(" ");
    this.#signer?.received(taskId, request);

    if (word === "reply") {
      const message = agentMessage({ contextId }, request.parts);
      const metadata = await this.#signer?.seal(taskId, { contextId, message });
      bus.publish(AgentEvent.message(Message.fromJSON({ ...message, metadata })));
      return;
    }

    this.#contexts.set(taskId, contextId);
    const working = Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } });
    bus.publish(AgentEvent.task(task ? { ...task, status: working.status } : working));
    const emit = (parts, append) => {
      const update = { ...ids, append, artifact: { artifactId: "answer", parts } };
      this.#signer?.emitted(taskId, update);
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
    };

    switch (word) {
      case "ask": {
        const message = agentMessage(ids, [{ text: "What else?" }]);
        const metadata = await this.#signer?.sealQuestion("input-required", { ...ids, message });
        return publishStatus(bus, ids, "INPUT_REQUIRED", message, metadata);
      }
      case "fail":
        return publishStatus(bus, ids, "FAILED", agentMessage(ids, [{ text: "Failed, as asked." }]));
      case "hold":
        return new Promise((release) => this.#held.set(taskId, release));
      case "chunks":
        for (let i = 0; i < Number(count); i++) emit([{ text: `${i} ` }], i > 0);
        break;
      default:
        emit(request.parts, false);
    }
    publishStatus(bus, ids, "COMPLETED", undefined, await this.#signer?.seal(taskId, ids));
  }

  async cancelTask(taskId, bus) {
    publishStatus(bus, { taskId, contextId: this.#contexts.get(taskId) }, "CANCELED");
    this.#held.get(taskId)?.();
    this.#held.delete(taskId);
  }
}
