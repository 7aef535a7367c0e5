# Faulty on each rank that its arguments name. Every rank leaves a file, whatever happens.
import sys, time, cupy as cp, numpy as np
from mpi4py import MPI
rank = MPI.COMM_WORLD.rank
peek = cp.RawKernel('extern "C" __global__ void peek(int* p, size_t i) { p[0] = p[i] + 1; }', "peek")
data = cp.zeros(1024, cp.int32)
peek((1,), (1,), (data, np.uint64(1)))
MPI.COMM_WORLD.Barrier()
try:
    peek((1,), (1,), (data, np.uint64(9000000123 if str(rank) in sys.argv else 1)))
    if "leave" in sys.argv and str(rank) not in sys.argv: time.sleep(0.2); MPI.COMM_WORLD.Abort(3)
    outcome = int(data[0])
except cp.cuda.runtime.CUDARuntimeError as error:
    outcome = f"error {error.status}"
with open(f"rank{rank}.txt", "w") as file: file.write(str(outcome))
failed = MPI.COMM_WORLD.allreduce(isinstance(outcome, str))
if rank == 0: print(failed, "failed")
sys.exit(int(failed > 0))
