"""The two ways to wait. The protocol is written once, as coroutines, which `Blocking` runs without a loop."""

import asyncio
import contextlib
import functools
import inspect
import time
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar

import httpx

T = TypeVar("T")

# How long a request in flight may outlast a cancellation or a deadline: its answer can name a hold.
GRACE_SECONDS = 3

_tls = functools.cache(httpx.create_ssl_context)


class Blocking:
    @staticmethod
    def run(coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            coroutine.send(None)
        except StopIteration as end:
            value: T = end.value
            return value
        raise RuntimeError("a blocking call tried to wait on an event loop")

    async def send(self, method: str, url: str, **request: Any) -> httpx.Response:
        with httpx.Client(verify=_tls(), trust_env=False) as http:
            return http.request(method, url, **request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def resolve(self, value: Any) -> Any:
        if inspect.iscoroutine(value):
            value.close()
            raise TypeError("a guarded `def` cannot await its result or its callbacks; make it `async def`")
        return value

    async def finish(self, request: Awaitable[T]) -> T:
        return await request


class Asyncio:
    async def send(self, method: str, url: str, **request: Any) -> httpx.Response:
        async with httpx.AsyncClient(verify=_tls(), trust_env=False) as http:
            return await http.request(method, url, **request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def resolve(self, value: Any) -> Any:
        return await value if inspect.isawaitable(value) else value

    async def finish(self, request: Awaitable[T]) -> T:
        """Awaits a request, and gives it a little longer to end if the caller is cancelled."""
        task = asyncio.ensure_future(request)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(task, GRACE_SECONDS)
            raise


Runtime = Blocking | Asyncio
