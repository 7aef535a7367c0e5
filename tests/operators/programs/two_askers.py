"""Several threads ask a loader's worker at once, as the main and the pinning thread do after a fault."""

from concurrent.futures import ThreadPoolExecutor

import torch
from torch.utils.data import DataLoader
from tracer_guest.operators import loaders
from tracer_guest.operators.origins import Batch

ASKERS = 4

batches = iter(DataLoader(torch.arange(64), batch_size=ASKERS, num_workers=1))
next(batches)
first = Batch(f"{batches._workers[0].pid}.0", 0)
with ThreadPoolExecutor(ASKERS) as pool:
    print(sum(map(bool, pool.map(lambda row: loaders.ask_worker(first, (row,)), range(ASKERS)))))
