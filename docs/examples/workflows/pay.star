load("module:shop", "charge", "email")

def main(w, order, cents):
    receipt = gather(charge(order, cents))
    sleep(24 * time.hour)
    gather(email(order, "How was your order?"))
    return receipt
