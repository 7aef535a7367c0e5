"""The timing that the PyTorch workloads share.

Workloads that run at once lock this file, and so time their rounds in turn, after all have warmed up.
"""

import fcntl
import os
import statistics
import time

import torch

# The first step creates the optimiser's state, and the second grows the memory pool around it.
WARM_UP = 2
ROUNDS = 15
_HANDOVER_SECONDS = 0.01

_turns = os.open(__file__, os.O_RDONLY)
fcntl.flock(_turns, fcntl.LOCK_SH)


def time_steps(step, count, device="cuda"):
    """Prints the seconds that `count` steps take, at the pace of the median round.

    A round is several steps and one wait for the GPU. The host's noise spoils only a few rounds.
    """

    def seconds_each(steps):
        start = time.perf_counter()
        for _ in range(steps):
            step()
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - start) / steps

    def in_turn(steps):
        fcntl.flock(_turns, fcntl.LOCK_UN)
        time.sleep(_HANDOVER_SECONDS)
        fcntl.flock(_turns, fcntl.LOCK_EX)
        return seconds_each(steps)

    seconds_each(WARM_UP)
    rounds = min(ROUNDS, count)
    print(f"seconds {count * statistics.median(in_turn(count // rounds) for _ in range(rounds)):.6f}")
