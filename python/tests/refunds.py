"""The guarded tools that the scripted model of each framework calls."""

import json

from pydantic import BaseModel

from holdpoint import guard


class Order(BaseModel):
    id: int
    note: str = ""


def call_both(context_type, call):
    """Prints what `call(function, arguments)` returns for a guarded `def`, and then for an `async def`."""

    def refund(runtime: context_type, order: Order, amount: int) -> str:
        """Refunds an order."""
        assert order.model_fields_set == {"id"}
        return f"Refunded {amount} for order {order.id}"

    async def async_refund(runtime: context_type, order: Order, amount: int) -> str:
        """Refunds an order."""
        return refund(runtime, order, amount)

    gate = guard("refund", ignore=["runtime"], on_refusal=str)
    for id, function in ((7, refund), (8, async_refund)):
        description, parameters, told = call(gate(function), {"order": {"id": id}, "amount": 40})
        print(json.dumps({"description": description, "parameters": list(parameters), "told": told}))
