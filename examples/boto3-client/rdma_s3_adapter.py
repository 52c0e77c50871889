#!/usr/bin/env python3
"""Lets the suite drive rdma_s3.py: objwire test-client --adapter examples/boto3-client/rdma_s3_adapter.py"""

import json
import mmap
import os
import sys
from typing import Any

from botocore.exceptions import ClientError
from objwire import DeclinedError
from rdma_s3 import RdmaS3

CAPABILITIES = ["byte_count", "path", "status", "range", "version_id", "fallback", "forbid_fallback", "failover"]
DESCRIPTION = {"version": 1, "name": "boto3 with objwire", "capabilities": CAPABILITIES, "timeout_ms": 20000}


class Adapter:
    def __init__(self) -> None:
        self.clients: dict[str, RdmaS3] = {}

    def client(self, settings: dict[str, Any]) -> RdmaS3:
        endpoint, fallback = settings["endpoint"], not settings.get("forbid_fallback")
        if endpoint not in self.clients:
            keys = {name.lower(): os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
            self.clients[endpoint] = RdmaS3(endpoint, 5, fallback, region_name=os.environ["AWS_REGION"], **keys)
        return self.clients[endpoint]

    def answer(self, command: dict[str, Any]) -> dict[str, Any]:
        if hello := command.get("hello"):
            with open(hello["memory"], "r+b") as file:
                self.memory = memoryview(mmap.mmap(file.fileno(), 0))
            return {"description": DESCRIPTION}
        if not (call := command.get("get") or command.get("put")):
            return {"outcome": "unsupported"}
        client, params = self.client(call["client"]), {"Bucket": call["bucket"], "Key": call["key"]}
        buffer = self.memory[call["buffer"].get("offset", 0) :][: call["buffer"].get("length", 0)]
        if call.get("version_id"):
            params["VersionId"] = call["version_id"]
        if "put" in command:
            response = client.put(buffer, **params)
        elif (span := call.get("range")) is not None:
            if span.get("length", 0) > len(buffer):
                raise ValueError("the range is longer than the buffer")
            response = client.get_into(buffer[: span.get("length", 0)], span.get("offset", 0), **params)
        else:
            response = client.get_into(buffer, **params)
            if call.get("verify"):
                client.verify(buffer[: response["ContentLength"]], IfMatch=response["ETag"], **params)
        path = "rdma" if response["Rdma"] else "http"
        return {"bytes": response.get("ContentLength", len(buffer)), "path": path}


if __name__ == "__main__":
    adapter = Adapter()
    for command in map(json.loads, sys.stdin):
        try:
            answer = {"outcome": "completed"} | adapter.answer(command)
        except DeclinedError as error:
            answer = {"outcome": "declined", "message": str(error)}
        except Exception as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"] if isinstance(error, ClientError) else 0
            answer = {"outcome": "failed", "status": status, "message": repr(error)}
        print(json.dumps(answer | {"id": command.get("id", 0)}), flush=True)
