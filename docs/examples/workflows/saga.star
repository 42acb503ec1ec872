"""Books a trip. If any step fails or the run is cancelled, the earlier ones are undone."""

load("module:travel", "book", "unbook")

def undo(item, booking):
    _, error = try_gather(booking)

    # An action that was cut off may have taken effect, so `unbook` must accept either.
    if error == None or error.kind == "unknown":
        gather(unbook(item))

def main(w, items):
    references = {}
    for item in items:
        booking = book(item)

        # Registered before the wait, so that a cancellation during it is covered too.
        w.on_abort(undo, item, booking)
        references[item] = gather(booking)
    return references
