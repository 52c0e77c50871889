"""staging_memory.py COMMAND...: makes an adapter into a client that copies each payload through its own memory."""

import json
import mmap
import os
import subprocess
import sys


def main():
    adapter = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    for line in sys.stdin:
        command = json.loads(line)
        if hello := command.get("hello"):
            hidden = os.memfd_create("staging")
            os.ftruncate(hidden, hello["memory_size"])
            callers, staging = mmap.mmap(os.open(hello["memory"], os.O_RDWR), 0), mmap.mmap(hidden, 0)
            hello["memory"] = f"/proc/{os.getpid()}/fd/{hidden}"
        buffer = (command.get("get") or command.get("put") or {}).get("buffer", {})
        span = slice(buffer.get("offset", 0), buffer.get("offset", 0) + buffer.get("length", 0))
        staging[span] = callers[span]
        print(json.dumps(command), file=adapter.stdin)
        answer = json.loads(adapter.stdout.readline())
        if "get" in command and answer["outcome"] == "completed":
            callers[span] = staging[span]
        print(json.dumps(answer), flush=True)
    adapter.kill()


main()
