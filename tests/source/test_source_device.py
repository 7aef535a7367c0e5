"""Questions about statements of device code."""

from marked import Marked

KERNEL = Marked("""
    #define HD __host__ __device__ __forceinline__
    #define FOR_EACH(i, n) for (int i = threadIdx.x; i < (n); i += blockDim.x)
    using real = double;
    constexpr int kTile = 16;  // @tile
    HD void put(real* row, int at, real value) {
        if (at >= 0)
            row[at] = value;  // @store
    }
    extern "C" __global__ void k(const char* __restrict__ bytes, int n, real weights[], unsigned) {
        __shared__ __align__(16) real tile[kTile][kTile + 1];
        int base = blockIdx.x * kTile;  // @base
        if (base >= n || !bytes) return;
        real scale = 2;  // @scale
        #pragma unroll
        FOR_EACH(i, n) {  // @loop
            if (i == 3) continue;
            int column = base + i;  // @column
            auto* words = reinterpret_cast<const int*>(bytes + 1);  // @cast
            int word = i < 9 ? words[column] : 0;  // @load
            put(tile[i], column, scale * word);  // @call
        }
        atomicAdd(weights + base, scale);  // @atomic
    }""")


def test_subscripts_and_pointers_are_fed_up_the_inline_chain():
    steps = KERNEL.sources.feeding(KERNEL.stack("store", "call"))
    assert {"call", "column", "base", "loop", "tile"} <= set(KERNEL.marks(steps))
    assert "scale" not in KERNEL.marks(steps)
    assert KERNEL.marks(KERNEL.sources.pointing(KERNEL.stack("load")), "cast") == ["cast"]


def test_the_stored_value_is_followed_apart_from_the_address():
    assert KERNEL.marks(KERNEL.sources.stored_value(KERNEL.stack("store", "call")))[:3] == [
        "call",
        "scale",
        "load",
    ]
    assert KERNEL.marks(KERNEL.sources.stored_value(KERNEL.stack("atomic"))) == ["scale"]
    assert KERNEL.marks(KERNEL.sources.pointing(KERNEL.stack("atomic"))) == ["base", "tile"]


def test_an_array_is_found_through_the_pointer_that_was_passed():
    (array,) = KERNEL.sources.arrays_at(KERNEL.stack("store", "call"))
    assert (array.name, array.is_shared, array.element_size) == ("tile", True, 8)
    assert (array.extent_text, array.extent) == ("kTile * (kTile + 1)", 272)
    assert KERNEL.marks(array.steps) == ["tile"]
    assert KERNEL.sources.arrays_at(KERNEL.stack("load")) == []


def test_guards_enclose_or_precede():
    guards = KERNEL.sources.guards(KERNEL.stack("store", "call"))
    assert [(guard.text, guard.holds) for guard in guards] == [
        ("at >= 0", True),
        ("i == 3", False),
        ("i < (n)", True),
        ("base >= n || !bytes", False),
    ]
    assert guards[-1].names == ("base", "n", "bytes")
    assert KERNEL.sources.guards(KERNEL.stack("load"))[0].text == "i < 9"
    assert KERNEL.sources.guards(KERNEL.stack("base")) == []


def test_the_subject_of_a_switch_is_no_guard():
    program = Marked("void f() { if (n) switch (mode) { case 0: p[0] = 1; break; } }  // @store")
    assert [guard.text for guard in program.sources.guards(program.stack("store"))] == ["n"]


def test_loops_by_line():
    sources, places = KERNEL.sources, KERNEL.places
    assert sources.loop_variable(*places["load"]) == ("i", places["loop"][1])
    assert sources.loop_variable(*places["atomic"]) is None


def test_parameters_of_the_definition():
    assert [(p.name, p.type) for p in KERNEL.sources.parameters("k")] == [
        ("bytes", "const char*"),
        ("n", "int"),
        ("weights", "real*"),
        (None, "unsigned"),
    ]
    assert KERNEL.sources.parameters("put") is None


def test_an_extern_shared_array_carved_into_parts():
    program = Marked("""
        struct Scratch { float sums[32]; };
        __global__ void k(int n) {
            extern __shared__ char pool[];
            __shared__ Scratch scratch;
            float* second = (float*)&pool[n];
            second[threadIdx.x] = 0;  // @carved
            scratch.sums[n] = 0;  // @member
        }""")
    (array,) = program.sources.arrays_at(program.stack("carved"))
    assert (array.name, array.is_extern, array.extent) == ("pool", True, None)
    (array,) = program.sources.arrays_at(program.stack("member"))
    assert (array.name, array.is_shared, array.extent, array.element_size) == ("scratch.sums", True, 32, 4)


def test_a_loop_macro_from_a_header_that_is_missing():
    program = Marked("""
        __global__ void k(float* p, int n) {
            int shift = n / 2;  // @shift
            KERNEL_LOOP(i, n) {
                p[i + shift] = 0;  // @store
            }
        }""")
    assert program.marks(program.sources.feeding(program.stack("store"))) == ["shift"]
