"""For tools/bench: the least adapter (spec/adapter.md) with which `objwire bench` can time the Python package."""

import json
import mmap
import sys
from typing import Any

import objwire


class Adapter:
    def __init__(self) -> None:
        self.clients: dict[str, objwire.Client] = {}

    def answer(self, command: dict[str, Any]) -> dict[str, Any]:
        if hello := command.get("hello"):
            with open(hello["memory"], "r+b") as file:
                self.memory = memoryview(mmap.mmap(file.fileno(), 0))
            able = ["byte_count", "path", "forbid_fallback"]
            return {"description": {"version": 1, "name": "objwire for Python", "capabilities": able}}
        if not (call := command.get("get") or command.get("put")):
            return {"outcome": "unsupported"}
        if (endpoint := call["client"]["endpoint"]) not in self.clients:
            self.clients[endpoint] = objwire.Client(endpoint, fallback=False)
        client = self.clients[endpoint]
        buffer = self.memory[call["buffer"].get("offset", 0) :][: call["buffer"].get("length", 0)]
        report = (client.get_into if "get" in command else client.put)(call["bucket"], call["key"], buffer)
        return {"bytes": report.rdma_bytes, "path": "rdma"}


if __name__ == "__main__":
    adapter = Adapter()
    for command in map(json.loads, sys.stdin):
        try:
            answer = {"outcome": "completed"} | adapter.answer(command)
        except objwire.Error as error:
            answer = {"outcome": "failed", "message": str(error)}
        print(json.dumps(answer | {"id": command["id"]}), flush=True)
