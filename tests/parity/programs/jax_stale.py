# Faulty: JAX computes on an array whose memory another library has freed.
import cupy, jax, numpy
triple = jax.jit(lambda x: x * 3)
size = 1 << 24
pointer = cupy.cuda.runtime.malloc(4 * size)
memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(pointer, 4 * size, None), 0)
borrowed = jax.dlpack.from_dlpack(cupy.ndarray(size, cupy.float32, memory))
print("shape", numpy.asarray(triple(borrowed)).shape)
cupy.cuda.runtime.free(pointer)
try:
    print(numpy.asarray(triple(borrowed))[0])
except Exception as error:
    print(type(error).__name__, "ILLEGAL_ADDRESS" in str(error))
    raise
finally:
    with open("state.txt", "w") as file:
        file.write("saved")
