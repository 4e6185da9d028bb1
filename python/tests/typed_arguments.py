"""Python's own values and calling styles, against a gate that allows `read` and sanitizes addresses."""

import unittest
from datetime import date
from decimal import Decimal
from enum import Enum

from holdpoint import Client, HoldpointError, call_options, guard, receipt


class Colour(Enum):
    RED = "red"


@guard("read")
def echo(value):
    return [value]


class Arguments(unittest.TestCase):
    def test_values_keep_their_types_when_the_call_is_sanitized(self):
        values = (1.0, 1e20, 2**70 + 1, date(2026, 1, 2), Decimal("1.10"), Colour.RED, {"a": (None, True)})
        self.assertEqual(repr(echo([values, "ann@example.com"])), repr([[values, "[redacted:email]"]]))

    def test_what_json_would_change_is_refused_by_its_path(self):
        circle = []
        circle.append(circle)
        for value in (float("nan"), -0.0, {1: 2}, {1}, b"x", "\ud800", object(), circle):
            with self.subTest(value), self.assertRaisesRegex(HoldpointError, r"arguments\.value"):
                echo(value)

    def test_the_tool_runs_on_a_copy(self):
        mine = ["a"]
        with call_options(on_permit=lambda grant: mine.append("b")):
            self.assertEqual((echo(mine), mine), ([["a"]], ["a", "b"]))

    def test_every_kind_of_parameter_passes_through_the_gate(self):
        @guard("read", ignore=["context"])
        def tool(context, first, /, *more, default="bo@example.com", **rest):
            return context, first, more, default, rest

        address, cleaned = "ann@example.com", "[redacted:email]"
        self.assertEqual(
            tool(self, address, address, to=address), (self, cleaned, (cleaned,), cleaned, {"to": cleaned})
        )

    def test_a_tool_gets_its_receipt(self):
        self.assertEqual(guard("read", client=Client(receipts=True))(receipt)().count("."), 2)

    def test_a_misspelt_option_is_refused(self):
        with self.assertRaisesRegex(TypeError, "timout is not an option"):
            guard("read", timout=1)


unittest.main()
