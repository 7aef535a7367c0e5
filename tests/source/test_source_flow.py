"""Which lines of a C++ program fed a value."""

import pytest
from marked import Marked

# Each program gives the argument at @use; what follows it are the marked lines that must come back, in order.
FLOWS = {
    "an overwritten value is forgotten": (
        """void f() {
            int n = 1;  // @dead
            n = 2;  // @live
            k<<<1, 1>>>(n);  // @use
            n = 3;  // @later
        }""",
        ["live"],
    ),
    "an object of type auto is what its maker returns": (
        """struct View {
            int cols;
            int operator()(int i) const { return i * cols; }  // @offset
        };
        struct Matrix { View view() const { return shape; } View shape; };
        void f(Matrix matrix) {
            const auto at = matrix.view();
            k<<<1, 1>>>(at(3));  // @use
        }""",
        ["offset"],
    ),
    "a branch may not run": (
        """void f(bool big) {
            int n = 1;  // @first
            if (big) n = 2;  // @maybe
            n += 4;  // @grown
            k<<<1, 1>>>(n);  // @use
        }""",
        ["grown", "maybe", "first"],
    ),
    "both arms overwrite": (
        """void f(int mode) {
            int n = 1;  // @dead
            if (mode == 1) n = 2;  // @one
            else if (mode == 2) n = 3;  // @two
            else n = 4;  // @other
            k<<<1, 1>>>(n);  // @use
        }""",
        ["other", "two", "one"],
    ),
    "the other arm and an arm that returns do not reach": (
        """void f(int mode) {
            int n = 1;  // @first
            if (mode < 0) { n = 0; return; }  // @left
            if (mode) n = 2;  // @sibling
            else k<<<1, 1>>>(n);  // @use
        }""",
        ["first"],
    ),
    "a later write reaches the next turn": (
        """void f() {
            int offset = 0;  // @first
            while (more()) {
                k<<<1, 1>>>(offset);  // @use
                offset += 64;  // @next
            }
        }""",
        ["first", "next"],
    ),
    "an inner declaration shadows": (
        """int n = 7;  // @global
        void f() {
            int n = 1;  // @outer
            { int n = 2; use(n); }  // @inner
            k<<<1, 1>>>(n);  // @use
        }""",
        ["outer"],
    ),
    "out-parameters": (
        """void measure(int& rows, int* columns, int copy) {
            rows = 10;  // @rows
            *columns = 20;  // @columns
            copy = 30;  // @copy
        }
        void f() {
            int r = 0;  // @dead
            int c, x = 1;
            measure(r, &c, x);
            k<<<1, 1>>>(r * c * x);  // @use
        }""",
        ["rows", "columns"],
    ),
    "a pointer passed by value is not moved by its callee": (
        """void walk(float* p) { p += 4; }  // @moved
        void f() {
            float* p = base();  // @made
            walk(p);
            k<<<1, 1>>>(p);  // @use
        }""",
        ["made"],
    ),
    "a reference is another name": (
        """void f() {
            Config config;
            auto& size = config.size;
            size = 12;  // @set
            config.other = 1;  // @other
            k<<<1, 1>>>(config.size);  // @use
        }""",
        ["set"],
    ),
    "designators and defaults": (
        """struct Options {
            int rows = 8;  // @rows
            int columns = 9;  // @columns
        };
        void f() {
            int wide = 100;  // @wide
            Options o{.columns = wide};
            k<<<1, 1>>>(o.rows * o.columns);  // @use
        }""",
        ["rows", "wide"],
    ),
    "bare braces and structured bindings": (
        """struct Shape { int rows, columns; };
        Shape shape() {
            int r = 3;  // @rows
            int c = 4;  // @columns
            return {r, c};
        }
        std::pair<int, int> both() {
            int unused = 5;  // @unused
            return std::make_pair(unused, shape().columns);
        }
        void f() {
            auto [first, second] = both();
            k<<<1, 1>>>(second);  // @use
        }""",
        ["columns"],
    ),
    "a declaration that looks like a function's": (
        """struct Grid {
            int cells;
            Grid(int n) : cells(n) {}  // @constructor
        };
        void f() {
            int a = 2;  // @a
            int b = 3;  // @b
            Grid grid(a * b);
            k<<<1, 1>>>(grid.cells);  // @use
        }""",
        ["constructor", "a", "b"],
    ),
    "a base class and a smart pointer": (
        """struct Base {
            int size;
            explicit Base(int n) : size(n - 1) {}  // @base
        };
        struct Derived : Base {
            int other;
            Derived(int a, int b) : Base(b), other(a) {}
            int count() const { return size; }  // @getter
        };
        void f() {
            int x = 1;  // @x
            int y = 2;  // @y
            auto d = std::make_unique<Derived>(x, y);
            k<<<1, 1>>>(d->count());  // @use
        }""",
        ["getter", "base", "y"],
    ),
    "a member that is constructed": (
        """struct Buffer {
            int size;
            Buffer(int n) : size(n) {}  // @inner
        };
        struct Solver {
            Solver(int n) : cells(n - 1) {}  // @outer
            Buffer cells;
        };
        void f(int n) {
            k<<<1, 1>>>(Solver(n).cells.size);  // @use
        }""",
        ["outer", "inner"],
    ),
    "a lambda captures": (
        """void f() {
            int n = 5;  // @captured
            auto blocks = [&](int per) { return n / per; };  // @body
            k<<<1, 1>>>(blocks(4));  // @use
        }""",
        ["body", "captured"],
    ),
    "macros and enumerators": (
        """#define TILE 32  // @tile
        #define PADDED(n) ((n) + TILE - 1)  // @padded
        enum { kRows = 100 };  // @rows
        void f() {
            k<<<1, 1>>>(PADDED(kRows));  // @use
        }""",
        ["padded", "tile", "rows"],
    ),
    "a global that another function sets": (
        """static int count = 0;  // @initial
        void configure() { count = 9; }  // @set
        void f() {
            k<<<1, 1>>>(count);  // @use
        }""",
        ["set", "initial"],
    ),
    "the length of a container": (
        """void f() {
            int n = 10;  // @n
            int fill = 3;  // @fill
            std::vector<int> v;
            v.resize(n);  // @resized
            v[0] = fill;  // @element
            k<<<1, 1>>>(v.size());  // @use
        }""",
        ["resized", "n"],
    ),
    "overloads are told apart": (
        """struct Image { int width; };
        int size(const Image& image) { return image.width; }  // @image
        int size(int n) { return n * n; }  // @number
        void f(int side) {
            k<<<1, 1>>>(size(side));  // @use
        }""",
        ["number"],
    ),
    "recursion ends": (
        """int depth(int n) { return n ? depth(n - 1) + depth(n - 2) : 0; }  // @recursive
        void f() {
            k<<<1, 1>>>(depth(9));  // @use
        }""",
        ["recursive"],
    ),
}


@pytest.mark.parametrize(("text", "expected"), FLOWS.values(), ids=FLOWS)
def test_flow(text, expected):
    program = Marked(text)
    assert [mark for mark in program.marks(program.argument("use").flow()) if mark != "use"] == expected


def test_a_member_is_followed_across_files_along_the_recorded_stack():
    program = Marked(
        """
        int main() {
            Solver small(10);  // @small
            Solver large(99);  // @large
            small.step();
            large.step();  // @call
        }""",
        solver_cuh="""
        class Solver {
          public:
            explicit Solver(int n);
            void step();
          private:
            View view_;
        };
        struct View { float* data; int size; };""",
        solver_cu="""
        Solver::Solver(int n) {
            cudaMalloc((void**)&view_.data, n);  // @data
            view_.size = n + 1;  // @size
        }
        void Solver::step() {
            k<<<1, 1>>>(this->view_);  // @use
        }""",
    )
    view = program.argument("use", "call")
    assert program.marks(view.flow("size")) == ["large", "size"]
    assert program.marks(view.flow("data"), "allocation") == ["data"]
    assert [step.kind for step in view.flow("size") if step.name == "view_.size"] == ["assignment"]


def test_with_several_callers_and_no_stack_each_may_have_given_the_value():
    program = Marked("""
        void run(int n) { k<<<1, 1>>>(n); }  // @use
        int main() {
            run(1);  // @first
            run(2);  // @second
        }""")
    assert program.marks(program.argument("use").flow()) == ["first", "second"]
    assert program.argument("use").number is None
    assert program.marks(program.argument("use", "second").flow()) == ["second"]
    assert program.argument("use", "second").number == 2


@pytest.mark.parametrize(
    ("body", "number"),
    [
        ("int n = (1 << 4) * sizeof(float4) / 2;", 128),
        ("unsigned n = 0x10u + 010 + 1'000;", 1024),
        ("int n = 1; scanf(format, &n);", None),
        ("int n = 1; std::cin >> n;", None),
        ("int n = 1; n++;", None),
        ("int n = 1; auto bump = [&] { n = 2; }; bump();", None),
        ("int n = 1; int* p = &n; *p = 2;", 2),
        ("int n = 1, m = 2; std::swap(n, m);", None),
        ("float x = 7; int n = x / 2 * 2;", None),
        ("unsigned char n = 300;", None),
        ("unsigned a = 1, b = 2; size_t n = a - b;", None),
        ("int n = 1 / 0;", None),
    ],
)
def test_a_number_is_given_only_where_the_source_fixes_it(body, number):
    assert Marked(f"void f() {{ {body}\n k<<<1, 1>>>(n);  // @use\n}}").argument("use").number == number


WRITERS = {
    "library fills": (
        """std::vector<int> v(n, 7);  // @made
        std::iota(v.begin(), v.end(), 1);  // @iota
        std::fill(v.begin() + 4, v.end(), -1);  // @fill
        fread(&v[0], 4, n, file);  // @read
        other[0] = v[1];  // @unrelated""",
        ["read", "fill", "iota", "made"],
    ),
    "references and pointers into it": (
        """std::vector<int> v;
        v.push_back(3);  // @pushed
        for (auto& x : v) x *= 2;  // @each
        for (auto x : v) x = 0;  // @copy
        int* p = v.data();
        p[2] = 9;  // @pointer
        v.back() = 4;  // @last""",
        ["last", "pointer", "each", "pushed"],
    ),
    "copied from another buffer": (
        """int table[3] = {1, 2, 3};  // @table
        std::vector<int> v;
        memcpy(v.data(), table, 12);  // @copied""",
        ["copied", "table"],
    ),
    "filled by a function": (
        """std::vector<int> v;
        by_pointer(v.data());
        by_reference(v);""",
        ["reference", "raw"],
    ),
    "generated by a lambda": (
        """std::vector<int> v;
        std::generate(v.begin(), v.end(), [&] { return rand() % 10; });  // @generated""",
        ["generated"],
    ),
}


@pytest.mark.parametrize(("body", "expected"), WRITERS.values(), ids=WRITERS)
def test_writers_of_a_buffer(body, expected):
    program = Marked(f"""
        void by_pointer(int* out) {{ for (int i = 0; i < 4; ++i) *out++ = i; }}  // @raw
        void by_reference(std::vector<int>& out) {{ out.assign(4, 2); }}  // @reference
        void f(int n) {{
            {body}
            cudaMemcpy(d, v.data(), 16, cudaMemcpyHostToDevice);  // @use
            v[0] = 5;  // @afterwards
        }}""")
    assert program.writers("use") == expected


def test_writers_of_one_member_of_the_elements():
    program = Marked("""
        struct Edge { int from, to; };
        void f() {
            Edge* edges = new Edge[2];  // @allocated
            edges[0].from = 1;  // @from
            edges[i].to = -1;  // @to
            edges[1] = Edge{5, 6};  // @whole
            cudaMemcpy(d, edges, 16, cudaMemcpyHostToDevice);  // @use
        }""")
    source = program.sources.copy(program.stack("use")).source
    steps = source.contents("to")
    assert program.marks(steps) == ["whole", "to", "allocated"]
    assert [(step.value, step.literal) for step in steps[:2]] == [("6", True), ("-1", True)]
    assert program.marks(source.contents(), "element") == ["whole", "to", "from"]
