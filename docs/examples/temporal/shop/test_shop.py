from shop import total


def test_quantities_count():
    assert total([(250, 2), (500, 1)]) == 1000


def test_a_discount_is_a_percentage():
    assert total([(1000, 1)], discount=10) == 900
