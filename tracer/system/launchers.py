"""Recognising that a launcher has started tracer as one rank of a job."""

import os
from collections.abc import Sequence

# Each rank variable, with another that shows the launcher to be real: a batch shell has SLURM_PROCID too.
_RANK_VARIABLES = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "PMIX_RANK": "PMIX_NAMESPACE",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}


def own_rank() -> int | None:
    values = (os.environ.get(rank, "") for rank, witness in _RANK_VARIABLES.items() if witness in os.environ)
    return next((int(value) for value in values if value.isdecimal()), None)


def is_jupyter_kernel(command: Sequence[str]) -> bool:
    """Its cells come from a client, so running the command again would run none of them."""
    return "ipykernel_launcher" in command
