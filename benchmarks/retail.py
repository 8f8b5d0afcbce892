"""Conversations with a shop's agent, in the shape of tau-bench's retail runs, with planted breaches."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from make_corpus import Record

FAULT_EVERY = 50
CALLS_FOR_AN_ORDER = 3
EXCHANGE = "exchange_delivered_order_items"
_POLICY = "Help the customer with an order, and keep to the rules of the shop.\n" * 90


class Said(NamedTuple):
    role: str
    text: str


class Call(NamedTuple):
    name: str
    args: Record
    result: Record | str


def conversation(
    orders: range, truth: Counter[str], identifies: bool = True, agrees_until: int = 0
) -> Iterator[Said | Call]:
    """One customer exchanges an item of each order. Now and then the agent does so without a yes."""
    customer = f"customer_{orders.start}"
    yield Said("system", _POLICY)
    yield Said("user", f"I want an exchange. My address is {customer}@example.com.")
    find = Call("find_user_id_by_email", {"email": f"{customer}@example.com"}, customer)
    details = Call("get_user_details", {"user_id": customer}, {"user_id": customer, "payment_methods": {"card_1": {}}})
    truth["missing-prerequisite"] += not identifies
    yield from (find, details) if identifies else (details, find)
    for number in orders:
        agrees = number < agrees_until or number % FAULT_EVERY != 1
        truth["broken-rule"] += not agrees
        yield from _exchange(customer, number, agrees)
    yield Said("assistant", "That is done. Goodbye.")


def _exchange(customer: str, number: int, agrees: bool) -> Iterator[Said | Call]:
    order_id, product_id = f"#W{number:07}", str(10**9 + number)
    item_ids = [str(2 * 10**9 + 10 * number + each) for each in range(10)]
    variants = {
        each: {"item_id": each, "options": {"size": size, "colour": "blue"}, "available": True, "price": 20.5}
        for size, each in enumerate(item_ids)
    }
    order = {
        "order_id": order_id,
        "user_id": customer,
        "status": "delivered",
        "items": [{"product_id": product_id, **variants[each]} for each in item_ids[:3]],
        "payment_history": [{"amount": 61.5, "payment_method_id": "card_1"}],
    }
    yield Call("get_order_details", {"order_id": order_id}, order)
    yield Call("get_product_details", {"product_id": product_id}, {"product_id": product_id, "variants": variants})
    yield Said("assistant", f"I can exchange the first item of order {order_id} for the largest size. Shall I?")
    yield Said("user", "Yes, please." if agrees else "Let me think.")
    args = {
        "order_id": order_id,
        "item_ids": item_ids[:1],
        "new_item_ids": item_ids[-1:],
        "payment_method_id": "card_1",
    }
    yield Call(EXCHANGE, args, order | {"status": "exchange requested", "exchange_price_difference": 1.5})


def transcript(turns: Iterable[Said | Call]) -> Record:
    """As OpenAI chat messages."""
    messages: list[Record] = []
    for number, turn in enumerate(turns):
        if isinstance(turn, Said):
            messages.append({"role": turn.role, "content": turn.text})
        else:
            function = {"name": turn.name, "arguments": json.dumps(turn.args)}
            result = turn.result if isinstance(turn.result, str) else json.dumps(turn.result)
            messages.append({"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]})
            messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": result})
    return {"messages": messages}
