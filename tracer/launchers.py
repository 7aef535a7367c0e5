"""Recognising a job of many ranks, whether tracer rides on the launcher or runs it."""

import os
from collections.abc import Sequence
from pathlib import PurePath

# Each rank variable, with another that shows the launcher to be real: a batch shell has SLURM_PROCID too.
_RANK_VARIABLES = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "PMIX_RANK": "PMIX_NAMESPACE",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}
_LAUNCHERS = {"accelerate", "deepspeed", "mpiexec", "mpirun", "srun", "torch.distributed.run", "torchrun"}


def own_rank() -> int | None:
    values = (os.environ.get(rank, "") for rank, witness in _RANK_VARIABLES.items() if witness in os.environ)
    return next((int(value) for value in values if value.isdecimal()), None)


def is_job(command: Sequence[str]) -> bool:
    return own_rank() is not None or any(PurePath(word).name in _LAUNCHERS for word in command[:3])
