"""A refund that waits for a reviewer. It needs the package in python/, HOLDPOINT_URL and HOLDPOINT_KEY."""

from holdpoint import guard, idempotency_key


@guard("refund", on_held=lambda hold: print(f"Held as {hold.approval_id}", flush=True), on_refusal=str)
def refund(order: int, amount: int) -> str:
    """Refunds an order."""
    return f"Refunded {amount} for order {order} (idempotency key {idempotency_key()})"


print(refund(1042, 40))
