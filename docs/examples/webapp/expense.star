load("module:office", "ask_manager", "pay")

def main(w, employee, cents):
    decision = channel()
    gather(ask_manager(employee, cents, decision))
    answer = gather(decision, timeout = 7 * 24 * time.hour, timeout_value = "expired")
    if answer != "approve":
        return answer
    return gather(pay(employee, cents))
