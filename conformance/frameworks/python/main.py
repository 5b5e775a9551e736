"""An agent on fasta2a, which has no model: the worker is the fake.

Usage: python main.py URL. Serves on the listener that is file 3, with URL in the card,
until standard input closes.
"""

import os
import socket
import sys
import threading
import uuid
from contextlib import asynccontextmanager

import uvicorn
from fasta2a import FastA2A, Worker
from fasta2a.broker import InMemoryBroker
from fasta2a.storage import InMemoryStorage


def text_parts(text):
    return [{"kind": "text", "text": text}]


def says(text):
    return {"kind": "message", "role": "agent", "message_id": str(uuid.uuid4()), "parts": text_parts(text)}


class FakeWorker(Worker):
    async def run_task(self, params):
        task_id, context_id = params["id"], params["context_id"]
        text = params["message"]["parts"][0]["text"]
        await self.storage.update_task(task_id, state="working")
        # fasta2a makes a new task of each message, so only the context ties a reply to its question.
        asked = await self.storage.load_context(context_id)
        if text == "ask":
            await self.storage.update_context(context_id, True)
            await self.storage.update_task(task_id, state="input-required", new_messages=[says("From which pier?")])
        elif text == "plain" or (asked and text == "North"):
            answer = "The ferry leaves at 9:40."
            await self.storage.update_task(
                task_id, state="completed", new_artifacts=self.build_artifacts(answer), new_messages=[says(answer)]
            )
        else:
            raise RuntimeError("the timetable is on fire")

    async def cancel_task(self, params):
        await self.storage.update_task(params["id"], state="canceled")

    def build_message_history(self, history):
        return history

    def build_artifacts(self, result):
        return [{"artifact_id": str(uuid.uuid4()), "name": "result", "parts": text_parts(result)}]


@asynccontextmanager
async def lifespan(app):
    async with app.task_manager, FakeWorker(broker=broker, storage=storage).run():
        yield


def forbid_connections(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("the agent tried to make a connection:", args, file=sys.stderr, flush=True)
        os._exit(1)


def exit_with_stdin():
    sys.stdin.read()
    os._exit(0)


sys.addaudithook(forbid_connections)
threading.Thread(target=exit_with_stdin, daemon=True).start()
broker, storage = InMemoryBroker(), InMemoryStorage()
app = FastA2A(storage=storage, broker=broker, name="ferry", url=sys.argv[1], lifespan=lifespan)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[socket.socket(fileno=3)])
