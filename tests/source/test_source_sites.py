"""Finding the call that a recorded frame stands at."""

import pytest
from marked import Marked

from tracer.session.places import Frame


def texts(*operands):
    return [operand and operand.text for operand in operands]


def test_a_launch_over_several_lines_is_found_from_any_of_them():
    program = Marked("""
        template <typename T, int N> __global__ void __launch_bounds__(256) blur(T* p, int n) {}  // @stub
        void f() {
            img::blur<std::pair<int, int>, 3><<<dim3(n >> 2, 2),  // @first
                                                256, bytes, stream>>>(
                data + 1, /* count */ n);  // @last
        }""")
    for mark in ("first", "last"):
        site = program.sources.launch(program.stack("stub", mark), "_ZN3img4blurIfLi3EEEvPT_i")
        assert texts(site.grid, site.block, site.shared) == ["dim3(n >> 2, 2)", "256", "bytes"]
        assert texts(*site.arguments) == ["data + 1", "n"]


def test_launches_on_one_line_are_told_apart_by_kernel_or_not_at_all():
    program = Marked("""
        __global__ void a(int) {}
        __global__ void b(int) {}
        void f() { a<<<1, 1>>>(x); b<<<1, 1>>>(y); b<<<1, 1>>>(z); }  // @line
        """)
    launch = program.sources.launch
    assert texts(*launch(program.stack("line"), "a(int)").arguments) == ["x"]
    assert launch(program.stack("line"), "b") is None
    assert launch(program.stack("line"), "c") is None


def test_launches_through_macros_wrappers_and_the_runtime():
    program = Marked(
        """
        template <typename Kernel, typename... Args>
        void start(Kernel kernel, int n, Args... args) {
            kernel<<<n, 1>>>(n, std::forward<Args>(args)...);  // @wrapper
        }
        void f() {
            LAUNCH(k, count,  // @macro
                   in, out);
            start(k, 4, in, out);  // @start
            void* arguments[] = {(void*)&in, &out};
            CHECK(cudaLaunchKernel((void*)k, grid, block, arguments, 64, 0));  // @runtime
        }""",
        launch_h="""
        #define LAUNCH(kernel, n, ...) \\
            kernel<<<(n + 31) / 32, 32>>>(__VA_ARGS__)
        """,
    )
    macro, wrapper, runtime = (
        program.sources.launch(program.stack(*marks), "k")
        for marks in (["macro"], ["wrapper", "start"], ["runtime"])
    )
    assert texts(macro.grid, *macro.arguments) == ["(count + 31) / 32", "in", "out"]
    assert texts(*wrapper.arguments) == ["n", "in", "out"]
    assert texts(runtime.shared, *runtime.arguments) == ["64", "in", "out"]


@pytest.mark.parametrize(
    ("line", "pointer", "size", "checked"),
    [
        ("cudaMalloc((void**)&p, n);", "p", "n", False),
        ("(void)cudaMallocManaged(&s.p, n);", "s.p", "n", False),
        ("CHECK(cudaMallocAsync(&p, n * 4, stream));", "p", "n * 4", True),
        ("if (cudaMalloc(&p, n) != cudaSuccess) return;", "p", "n", True),
        ("cudaError_t e = cudaMalloc(&p, n);", "p", "n", False),
        ("auto e = cudaMalloc(&p, n);\n report(e);", "p", "n", True),
        ("auto e = cudaMalloc(&p, n);\n e = next();\n report(e);", "p", "n", False),
        ("cudaMallocPitch(&p, &pitch, w, h);", "p", "w", False),
        ("ALLOCATE(p, n);", "p", "n * sizeof(float)", True),
        ("thrust::device_vector<int> v(n + 1, 0);", "v", "n + 1", None),
        ("v.resize(n);", "v", "n", None),
        ("float* p = (float*)malloc(n);\n p[0] = 1;", "p", "n", False),
        ("int* p = new int[n];\n if (!p) return;", "p", "n", True),
    ],
)
def test_allocations(line, pointer, size, checked):
    macro = "#define ALLOCATE(x, count) CHECK(cudaMalloc(&x, count * sizeof(float)))"
    program = Marked(f"{macro}\nvoid f() {{  // @head\n{line}\n}}")
    site = program.sources.allocation((Frame(file="app.cu", line=3),))
    assert (*texts(site.pointer, site.size), site.checked) == (pointer, size, checked)


def test_the_size_is_decided_outside_the_wrappers_that_hand_it_on():
    program = Marked("""
        void* raw(size_t bytes) { void* p; cudaMalloc(&p, bytes); return p; }  // @raw
        template <class T> struct Buffer {
            size_t count;
            T* data;
            size_t footprint() const { return sizeof(T) * count; }
            Buffer(size_t n) : count(n) {
                const size_t bytes = footprint();
                data = (T*)raw(bytes);  // @buffer
            }
        };
        void square(int side) { Buffer<float> b(side * side); }  // @square
        int main() { square(3); }  // @main
        """)
    stack = (Frame("cudaMalloc"), *program.stack("raw", "buffer", "square", "main"))
    assert program.sources.sizing_frame(stack) == 3
    assert program.sources.allocation(stack).size.flow()[0].kind == "argument"


def test_the_function_entered_tells_two_calls_apart():
    program = Marked("void f() { cudaMemset(a, 0, n); cudaMemcpyToSymbol(table, b, m); }  // @line")
    stack = program.stack("line")
    assert program.sources.copy(stack) is None
    site = program.sources.copy((Frame("cudaError cudaMemcpyToSymbol<int [4]>(int const (&) [4])"), *stack))
    assert texts(site.destination, site.source, site.size) == ["table", "b", "m"]


def test_the_arguments_of_a_library_call():
    program = Marked("void f() { CHECK(cublasSscal(handle, size(a), &alpha, a.data(), 1)); }  // @line")
    operands = program.sources.call(program.stack("line"))
    assert texts(*operands) == ["handle", "size(a)", "&alpha", "a.data()", "1"]
