"""Runs a fan-out and a chart, kills them partway, resumes them, and checks what ran twice."""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cuebook.actors import ActorSystem

APP = Path(__file__).with_name("app.py")
CUEBOOK = Path(sys.executable).with_name("cuebook")
IN_FLIGHT = "deploy tallinn"


def heading(text):
    print(f"\n== {text}", flush=True)


def live(store, life):
    """The (idempotency key, action) of each action that this life of the application ran."""
    ran = []
    with subprocess.Popen([sys.executable, APP, store, life], stdout=subprocess.PIPE) as app:
        for line in app.stdout:
            key, _, action = line.decode().strip().partition(" ")
            if key == "partway":
                app.kill()
                print(f"SIGKILL, while '{IN_FLIGHT}' is in flight", flush=True)
            else:
                print(f"ran {action}", flush=True)
                ran.append((key, action))
    return ran


def show_trees(store):
    for key in ("rollout", "parcel"):
        subprocess.run([CUEBOOK, "tree", key, "--store", store], check=True)


def main(store):
    heading("Start a rollout to six sites, and a parcel with two regions")
    ran = live(store, "first")
    heading("What the store knows, with no process alive")
    show_trees(store)
    heading("Resume")
    ran += live(store, "second")
    show_trees(store)
    heading("Replay both from the journal alone")
    subprocess.run([CUEBOOK, "replay", "--store", store], check=True)

    heading("Results")
    with ActorSystem(store) as system:
        for key in ("rollout", "parcel"):
            print(f"{key}: {system.get(key).result(timeout=10)}")
    runs = Counter(action for _, action in ran)
    repeated = [action for action, count in runs.items() if count > 1]
    if repeated != [IN_FLIGHT] or len(set(ran)) != len(runs):
        sys.exit(f"expected only '{IN_FLIGHT}' to run again, under one key, but saw {ran}")
    print(f"{len(runs)} actions, and no finished action ran twice.")
    print(f"Only '{IN_FLIGHT}', cut off by the kill, ran again, with the same idempotency key.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
