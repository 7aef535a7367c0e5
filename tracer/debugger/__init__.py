"""cuda-gdb over GDB/MI. Typed values leave this package; MI text does not."""
