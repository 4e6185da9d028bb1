"""Makes guarded calls for test/client/both-clients.test.ts.

Each connection sends one case, and reads its events as lines of JSON. A case runs in a fork, so that it has
a main thread to interrupt, and does not pay for Python's imports again.
"""

import asyncio
import json
import os
import signal
import socketserver
import sys

from holdpoint import Client, HoldpointError, call_options, guard, idempotency_key


def run(case, tell):
    def tool(**arguments):
        tell(ran=arguments, key=idempotency_key())
        if arguments.get("fail"):
            raise TypeError("a secret")
        return "done"

    async def async_tool(**arguments):
        return tool(**arguments)

    async def call_async():
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, asyncio.current_task().cancel)
        return await gate(async_tool)(**case["args"])

    def fail(grant):
        raise TypeError("a secret")

    client = Client(case["url"], case["key"], retry=case["retry"])
    gate = guard(case["tool"], client=client, on_held=lambda hold: tell(held=hold.approval_id))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with call_options(**case["options"], on_permit=fail if case.get("failsOnPermit") else None):
            value = asyncio.run(call_async()) if case["isAsync"] else gate(tool)(**case["args"])
        tell(end={"value": value})
    except HoldpointError as error:
        tell(end={"code": error.code, "text": str(error), "id": error.approval_id, "reason": error.reason})
    except (KeyboardInterrupt, asyncio.CancelledError):
        tell(end={"code": "aborted"})
    except TypeError:
        tell(end={"code": "threw"})


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        signal.alarm(55)
        self.tell(pid=os.getpid())
        run(json.loads(self.rfile.readline()), self.tell)

    def tell(self, **event):
        self.wfile.write(f"{json.dumps(event)}\n".encode())


# httpx loads most of its modules at its first request, so one is made before any fork.
refused = {"url": sys.argv[1], "key": "wrong", "retry": 0, "tool": "read", "args": {}, "options": {}}
run({**refused, "isAsync": True}, lambda **event: None)

socketserver.ForkingTCPServer.request_queue_size = 100
with socketserver.ForkingTCPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_address[1], flush=True)
    server.serve_forever()
