"""The records of a ledger file, as native/ledger/layout.h defines and explains them."""

from struct import Struct
from typing import NamedTuple

MAGIC = b"TRLEDGER"
VERSION = 8
HEADER_SIZE = 32 << 10
CHUNK_SIZE = 64 << 10
BLOCK_UNIT = 16
PENDING = -1


class Header(NamedTuple):
    magic: bytes
    version: int
    chunks: int
    events: int
    launches: int
    guarded: int
    unquarantined: int
    slack_writes: int
    order_lost_until: int
    limits: bytes
    crash_address: int
    crash_signal: int
    crash_has_address: int
    crash_stack: int
    crash_python: int
    initialised: int
    init_result: int
    fatal_result: int
    device: int
    poison: int
    uses_pool: int
    probe_failed: int
    command_size: int
    unfollowed_order: int
    rank: bytes
    unguarded: bytes
    driver_errors: bytes
    api_names: bytes
    command: bytes


HEADER = Struct("<8s2I6Q32sQ2i2I7iIi4x16s1024s4096s8192s16384s")
LIMITS = Struct("<4Q")
TALLY = Struct("<Q56s")
CHUNK = Struct("<I12x")
BLOB = Struct("<I")
PARAMETER = Struct("<2I")
NATIVE_FRAME = Struct("<QI4x")
PYTHON_FRAME = Struct("<2IiI")
OWNER = Struct("<QI4x")

# Each of the others follows an EVENT.
EVENT = Struct("<2BhI2Q5IH2x")
ALLOCATION = Struct("<4QIh2B")
PLACEMENT = Struct("<4Q")  # follows an ALLOCATION that is not a tensor's
FREE = Struct("<Q")
COPY = Struct("<7Q8s")
MEMSET = Struct("<5QI")
LIMIT = Struct("<2Q")
LAUNCH = Struct("<9I2H")
GRAPH_LAUNCH = Struct("<Q")
REPLAYED_GRAPH = Struct("<QI4x")  # as many follow a GRAPH_LAUNCH as it counts
SLACK_WRITE = Struct("<QqI")
TENSOR_MAP = Struct("<11Q3I128s")
GRAPH_EDGES = Struct("<Q")
EDGE = Struct("<2I")  # as many follow GRAPH_EDGES as it counts
ORDERING = Struct("<3Q")
ORDERING_TYPE = 12
