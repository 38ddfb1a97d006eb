"""A small shop, for the demo to work on."""

from prices import PRICES


def goods(basket):
    return sum(PRICES[name] for name in basket)


def total(basket):
    """The price in cents of a list of goods.

    >>> total(["coffee", "coffee"])
    5000
    """
    return goods(basket)
