PRICES = {"coffee": 2500}
