# What cuda-gdb needs before tracer gives it a target.
set pagination off
set confirm off
set width 0
set print thread-events off
set print inferior-events off
set breakpoint pending on
set max-value-size unlimited

# Reading every library's symbols takes 13 s for PyTorch, and capture needs none of them.
set auto-solib-add off

# Neither a core nor the program's files may make the debugger run scripts.
set auto-load off
