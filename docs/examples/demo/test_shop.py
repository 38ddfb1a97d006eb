from shop import total


def test_the_goods_add_up():
    assert total(["coffee", "coffee"]) == 5000


def test_an_empty_basket_is_free():
    assert total([]) == 0
