"""A scripted model calls a guarded tool. Prints the tool's schema and what the model was told."""

import json
import sys

from agents import (
    Agent,
    Model,
    ModelResponse,
    RunContextWrapper,
    Runner,
    Usage,
    function_tool,
    set_tracing_disabled,
)
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from pydantic import BaseModel

from holdpoint import guard

set_tracing_disabled(True)


class Order(BaseModel):
    id: int
    note: str = ""


def refund(context: RunContextWrapper, order: Order, amount: int) -> str:
    """Refunds an order."""
    assert order.model_fields_set == {"id"}
    return f"Refunded {amount} for order {order.id}"


async def async_refund(context: RunContextWrapper, order: Order, amount: int) -> str:
    """Refunds an order."""
    return refund(context, order, amount)


class Scripted(Model):
    async def get_response(self, system_instructions, input, *args, **kwargs):
        if told := input[-1].get("output"):
            text = ResponseOutputText(type="output_text", text=told, annotations=[])
            item = ResponseOutputMessage(
                id="m", type="message", role="assistant", status="completed", content=[text]
            )
        else:
            item = ResponseFunctionToolCall(
                type="function_call", call_id="c", name=tool.name, arguments=sys.argv[2]
            )
        return ModelResponse(output=[item], usage=Usage(), response_id=None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


gate = guard("refund", ignore=["context"], on_refusal=str)
tool = function_tool(gate(async_refund if sys.argv[1] == "async" else refund))
told = Runner.run_sync(Agent(name="support", model=Scripted(), tools=[tool]), "go").final_output
print(
    json.dumps(
        {
            "description": tool.description,
            "parameters": list(tool.params_json_schema["properties"]),
            "told": told,
        }
    )
)
