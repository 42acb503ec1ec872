class Violation(BaseException):
    """A promise was broken. It is no `Exception`, so the kernel cannot take it for its own."""


def check(holds, promise):
    if not holds:
        raise Violation(promise)
