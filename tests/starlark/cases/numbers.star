nan, inf = float("nan"), float("inf")

eq([7 // -2, 7 % -2, -7 // 2, 7 / 2, 1 // 0.1, -7.5 % 2], [-4, -1, -4, 3.5, 10.0, 0.5])
eq([~5, 5 & -2, -5 >> 1, 1 << 70], [-6, 4, -3, 1180591620717411303424])
eq([True == 1, 1 == 1.0, (1 << 53) + 1 == float(1 << 53)], [False, True, False])
eq([nan == nan, nan > inf, [nan] == [nan], nan < nan], [True, True, True, False])
eq(sorted([nan, 1, inf, -0.5]), [-0.5, 1, inf, nan])
eq(str([1e5, 1e6, 1234567.5, 1e-5, -0.0, inf, nan]), "[100000.0, 1e+06, 1.2345675e+06, 1e-05, -0.0, +inf, nan]")
eq([int("-0x1f", 0), int("z", 36), int("0b1", 16), int(-2.9), int(True)], [-31, 35, 177, -2, 1])
eq([float("-Infinity"), float("0x1p-2"), float(True), float()], [-inf, 0.25, 1.0, 0.0])

digits = "12345678900" * 1000
eq(str(int(digits)), digits)
eq("%d" % -int(digits), "-" + digits)
eq(json.encode(json.decode(digits)), digits)

keys = {1: "int", True: "bool", nan: "nan", 1 << 80: "big", (True,): "nested", (1,): "plain"}
eq([keys[k] for k in (1.0, True, -nan, float(1 << 80), (True,), (1.0,))], list(keys.values()))
eq(keys.keys()[:2], [1, True])
eq([True in [1], 1 in [True], 1.0 in [1], 2.0 in range(3), 1.5 in range(3)], [False, False, True, True, False])

fails(lambda: True + 1, r"unknown binary op: bool \+ int")
fails(lambda: -True, "unknown unary op")
fails(lambda: 1 % 0, "modulo by zero")
fails(lambda: 1.0 / 0, "division by zero")
fails(lambda: 1 << 512, "shift count too large")
fails(lambda: 1 >> -1, "negative shift count")
fails(lambda: int(digits) * 1.0, "int too large to convert to float")
fails(lambda: int(nan), "cannot convert float nan to int")
fails(lambda: int("1_000"), "invalid literal with base 10")
fails(lambda: int("010", 0), "invalid literal with base 0")
fails(lambda: float(" 1"), "invalid literal")
fails(lambda: float("1e999"), "too large")
fails(lambda: 1 < "a", "unsupported comparison: int < string")
