"""Makes one guarded call for test/client/both-clients.test.ts, and prints each event as a line of JSON."""

import asyncio
import json
import signal
import sys

from holdpoint import Client, HoldpointError, call_options, guard, idempotency_key

style, case = sys.argv[1], json.loads(sys.argv[2])
client = Client(case["url"], case["key"], retry=case["retry"])


def tell(**event):
    print(json.dumps(event), flush=True)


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


gate = guard(case["tool"], client=client, on_held=lambda hold: tell(held=hold.approval_id))
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with call_options(**case["options"]):
        tell(end={"value": asyncio.run(call_async()) if style == "async" else gate(tool)(**case["args"])})
except HoldpointError as error:
    tell(end={"code": error.code, "text": str(error), "id": error.approval_id, "reason": error.reason})
except (KeyboardInterrupt, asyncio.CancelledError):
    tell(end={"code": "aborted"})
except TypeError:
    tell(end={"code": "threw"})
