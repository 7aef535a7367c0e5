# The commands offered at the prompt after `tracer run --break-on-fault`.
# They ask tracer through the shell, so they work in a cuda-gdb that has no Python.

define tracer-report
  shell "$TRACER_PROMPT/ask" report
end
document tracer-report
Print tracer's report again, with registers, lanes, SASS and whole stacks.
end

define tracer-register
  eval "shell \"$TRACER_PROMPT/ask\" register '$arg0' %d %d %d %d %d %d", blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z
end
document tracer-register
Show how a register of the thread in focus got its value.
Usage: tracer-register R4
end

define tracer-address
  eval "shell \"$TRACER_PROMPT/ask\" address %llu", (unsigned long long)($arg0)
end
document tracer-address
Show which buffer owns an address, and that buffer's history.
Usage: tracer-address 0x7f5c77e08800
end

define tracer-allocations
  shell "$TRACER_PROMPT/ask" allocations
end
document tracer-allocations
List the live allocations, and those freed last.
end

# An orderly quit would resume the faulted process first. tracer ends it once the debugger has gone.
define hook-quit
  shell kill -KILL $PPID
end
