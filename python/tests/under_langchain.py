"""A scripted model calls a guarded tool. Prints the tool's schema and what the model was told."""

import asyncio
import json
import sys

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from holdpoint import guard


class Order(BaseModel):
    id: int
    note: str = ""


def refund(order: Order, amount: int, runtime: ToolRuntime) -> str:
    """Refunds an order."""
    assert order.model_fields_set == {"id"}
    return f"Refunded {amount} for order {order.id}"


async def async_refund(order: Order, amount: int, runtime: ToolRuntime) -> str:
    """Refunds an order."""
    return refund(order, amount, runtime)


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


is_async = sys.argv[1] == "async"
guarded = tool(guard("refund", ignore=["runtime"], on_refusal=str)(async_refund if is_async else refund))
call = {"name": guarded.name, "args": json.loads(sys.argv[2]), "id": "c"}
agent = create_agent(
    Scripted(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("done")])), [guarded]
)
start = {"messages": [("user", "go")]}
*_, result, last = (asyncio.run(agent.ainvoke(start)) if is_async else agent.invoke(start))["messages"]
assert last.content == "done"
print(
    json.dumps({"description": guarded.description, "parameters": list(guarded.args), "told": result.content})
)
