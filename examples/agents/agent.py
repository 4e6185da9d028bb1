"""The whole protocol in Python's standard library: evaluate, poll, claim, run, report."""

import http.client
import json
import os
import secrets
import sys
import time
import urllib.parse

URL = urllib.parse.urlsplit(os.environ["HOLDPOINT_URL"])
KEY = os.environ["HOLDPOINT_KEY"]


class NotRun(Exception):
    """The gate did not say yes."""


def send(method, path, body=None, headers=None):
    """Returns the status and the JSON body. Every request here is safe to repeat."""
    connect = http.client.HTTPSConnection if URL.scheme == "https" else http.client.HTTPConnection
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json", **(headers or {})}
    payload = None if body is None else json.dumps(body, allow_nan=False)
    for backoff_seconds in (0, 1, 2, 4, 8):
        time.sleep(backoff_seconds)
        connection = connect(URL.netloc, timeout=65)
        try:
            connection.request(method, f"{URL.path.rstrip('/')}/api/v1/firewall{path}", payload, headers)
            response = connection.getresponse()
            if response.status < 500:
                return response.status, json.load(response)
        except (OSError, http.client.HTTPException):
            pass
        except ValueError:
            raise NotRun("the answer is not JSON; check HOLDPOINT_URL") from None
        finally:
            connection.close()
    raise NotRun("the gate is unreachable")


def guarded(tool, arguments):
    """Runs tool(arguments, idempotency_key) if, and only if, the gate says yes."""
    snapshot = json.loads(json.dumps(arguments, allow_nan=False))
    call = {"tool_name": tool.__name__, "arguments": snapshot, "call_id": secrets.token_hex(16)}
    status, answer = send("POST", "/evaluate", call)

    while answer.get("verdict") == "pending_approval":
        approval_id = answer["approval_id"]
        print(f"Held as {approval_id}", flush=True)
        while send("GET", f"/approvals/{approval_id}?wait=55")[1].get("state") == "pending":
            pass
        # The token lets send() repeat this claim if its answer is lost.
        claim = {**call, "claim_token": secrets.token_hex(16)}
        status, answer = send("POST", "/evaluate", claim, {"X-OrcaRouter-Firewall-Approval": approval_id})

    if status != 200 or answer.get("verdict") not in ("allow", "audit", "notify"):
        raise NotRun(answer.get("error", {}).get("message", "the answer is not one that Holdpoint gives"))

    outcome = {"id": answer["id"], "status": "failed"}
    try:
        result = tool(snapshot, answer["id"])
        outcome["status"] = "succeeded"
        return result
    finally:
        try:
            send("POST", "/outcomes", outcome)
        except NotRun as error:
            print(f"The tool ran, but its outcome was not recorded: {error}", file=sys.stderr)


def refund(arguments, idempotency_key):
    return f"Refunded {arguments['amount']} for order {arguments['order']} (idempotency key {idempotency_key})"


if __name__ == "__main__":
    try:
        print(guarded(refund, {"order": 1042, "amount": 40}))
    except NotRun as error:
        sys.exit(f"Not run: {str(error)!r}")
