"""The default memory check: launches are recomputed on the CPU, and compared with their buffers.

Nothing that a kernel loads from global or shared memory is known here. What follows from a launch's
dimensions and arguments alone is exact, so one thread that leaves its buffer is proof of a fault.
"""
