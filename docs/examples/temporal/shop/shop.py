"""A small shop, with bugs for the demo to fix."""


def total(items, discount=0):
    """The price in cents of (price, quantity) pairs, less a discount in percent.

    >>> total([(250, 2), (500, 1)], discount=10)
    900
    """
    cents = sum(price for price, quantity in items)
    return cents - discount
