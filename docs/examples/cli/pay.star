load("module:shop", "charge", "refund")

def main(w, order, cents):
    w.on_abort(lambda: gather(refund(order)))
    receipt = gather(charge(order, cents))
    print("charged", order)
    sleep(10 * time.millisecond)
    return {"receipt": receipt}
