"""One PyTorch operator on 16 numbers, again and again.

python tests/bench/tiny_operators.py STEPS [DEVICE]
"""

import sys

import torch
from steps import time_steps


def main(steps, device="cuda"):
    numbers = torch.ones(16, device=device)
    time_steps(lambda: numbers + numbers, int(steps), device)


if __name__ == "__main__":
    main(*sys.argv[1:])
