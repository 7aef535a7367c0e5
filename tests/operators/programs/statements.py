"""Prints what was seen of its own statements. A comment names each line that a test looks for."""

import json
import os
import threading
import weakref
from collections import deque

from tracer_guest.lines import record

record.start(__file__.__eq__)
CALLS = []


class Nosy(dict):
    """None of this may run."""

    def __len__(self):
        CALLS.append("len")
        return 0

    def __getitem__(self, key):
        CALLS.append("item")

    def __iter__(self):
        CALLS.append("iter")
        return iter(())

    @property
    def width(self):
        CALLS.append("property")
        return 3


class Settings:
    def __init__(self, **given):
        vars(self).update(given)


def cell(row, column):
    return row * 9 + column  # returned


def cells():
    for row in range(7):  # counted
        yield cell(row, 4), "name"  # yielded


def in_a_thread():
    far = -5  # threaded
    return far, CALLS


def main():
    log = deque()
    for number, _ in cells():
        log.append({"cell": number, "score": number / 7})  # appended
    ids = {f"word {n}": n + 1 for n in range(40)}  # numbered
    settings = Settings(  # configured
        words=len(ids) + 2,  # passed
        name="tiny",
    )
    gaps = [1.0, float("nan")]  # missing
    huge = [1 << 80]  # huge
    nosy = Nosy(a=6)  # nosy
    print(end="", flush=not Settings(width=nosy.width))
    samples = [[n] for n in range(20_000)]  # many
    (thread := threading.Thread(target=in_a_thread)).start()
    thread.join()
    try:
        lost = ids["none"]  # raised
    except KeyError:
        lost = None
    return settings, gaps, huge, samples, lost


def is_freed_by_del():
    large = Settings(rows=5)
    reference = weakref.ref(large)
    del large
    return reference() is None


def hot_loop():
    record._SECONDS_FOR_A_STATEMENT, usual = 0.001, record._SECONDS_FOR_A_STATEMENT
    total = 0
    for turn in range(50_000):
        total += turn  # hot
    record._SECONDS_FOR_A_STATEMENT = usual
    after = total % 1000  # after the loop
    return after, total


class Lingering:
    def __del__(self):
        """It runs once Python has begun to empty its modules."""
        [].clear()


def in_a_worker(value):
    doubled = 2 * value  # forked
    return doubled, CALLS


record.lingering = Lingering()
main()
hot_loop()
in_a_worker(1)
reading, writing = os.pipe()
if not os.fork():
    in_a_worker(50)
    os.write(writing, json.dumps(record.described()).encode())
    os._exit(0)
os.wait()
theirs = json.loads(os.read(reading, 1 << 16))
record.add_workers(theirs)
print(
    json.dumps(
        {"lines": record.described(), "of the worker": theirs, "calls": CALLS, "freed": is_freed_by_del()}
    )
)
