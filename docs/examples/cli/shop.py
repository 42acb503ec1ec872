"""The actions behind pay.star."""

from cuebook.actors import Module

shop = Module("shop")


@shop.action
def charge(order: str, cents: int) -> str:
    return f"receipt-{order}"


@shop.action
def refund(order: str) -> str:
    return f"refund-{order}"
