"""Resizes any number of images, with a bounded number in flight."""

load("module:images", "resize")

def main(w, count = 10000, width = 50):
    running = []
    tally = {"resized": 0, "failed": 0}

    def finish_one():
        _, error = try_gather(running.pop(select(running)))
        tally["failed" if error else "resized"] += 1
        w.set_progress(tally)

    for image in range(count):
        if len(running) == width:
            finish_one()
        running.append(resize(image))
    for _ in range(len(running)):
        finish_one()
    return tally
