"""The same questions, of Python."""

from marked import Marked


def python(text, **others):
    return Marked(text, "train.py", **others)


def test_elements_are_followed_through_returns_loops_and_conversions():
    program = python(
        """
        import data
        def main():
            for step, (x, y) in enumerate(data.batches(4)):
                y = y[:8].to(device, non_blocking=True)  # @use
        """,
        data_py="""
        def batches(n):
            images = np.zeros((n, 3))  # @images
            labels = []
            for i in range(n):
                labels.append(i + 1)  # @appended
            labels[0] = -100  # @stored
            yield images, torch.tensor(labels)
        """,
    )
    assert program.writers("use") == ["stored", "appended"]


def test_members_of_objects_and_keys_of_dictionaries():
    program = python("""
        class Model(nn.Module):
            def __init__(self, size, width=8):
                self.table = torch.empty(size, width)  # @table
                self.other = 3  # @other
            def forward(self, batch):
                return F.embedding(batch["ids"], self.table)  # @use
        vocabulary = 100  # @vocabulary
        ids = torch.randint(0, 200, (4,))  # @ids
        mask = torch.ones(4)  # @mask
        model = Model(size=vocabulary)
        model({"mask": mask, "ids": ids})  # @call
        """)
    ids, table = program.sources.call(program.stack("use", "call"))
    assert program.marks(ids.contents(), "element") == ["ids"]
    assert set(program.marks(table.flow())) - {"call"} == {"table", "vocabulary"}


def test_a_dataset_is_followed_through_its_loader():
    program = python("""
        class Reviews(Dataset):
            def __init__(self):
                self.texts = read_texts()  # @texts
                self.stars = [int(row) for row in rows()]  # @stars
            def __getitem__(self, i):
                return self.texts[i], self.stars[i]
        for text, stars in DataLoader(Reviews(), batch_size=4):
            stars = stars.cuda()  # @use
        """)
    assert program.writers("use") == ["stars"]


def test_operators_and_methods_have_operands():
    program = python("""
        def f(table, ids):
            rows = table[ids]  # @index
            total = table.gather(1, index=ids + 1).sum()  # @method
            ids, table = ids.cuda(), table.cuda()  # @two
        """)
    assert [operand.text for operand in program.sources.call(program.stack("index"))] == ["table", "ids"]
    assert [o.text for o in program.sources.call(program.stack("method"))] == ["table", "1", "ids + 1"]
    assert program.sources.copy(program.stack("two")) is None
    assert [copy.source.text for copy in program.sources.copies(program.stack("two"))] == ["ids", "table"]


def test_keywords_of_a_triton_launch_take_their_places():
    program = python("""
        @triton.jit
        def k(x_ptr, n, stride, BLOCK: tl.constexpr):
            pass
        k[lambda meta: (4,)](x, BLOCK=64, stride=s, n=size, num_warps=4)  # @use
        """)
    site = program.sources.launch(program.stack("use"), "k")
    assert [operand.text for operand in site.arguments] == ["x", "size", "s", "64"]
    assert [p.is_constexpr for p in program.sources.parameters("k")] == [False, False, False, True]


def test_a_numba_kernel_declares_a_shared_array():
    program = python("""
        TILE = 16  # @tile
        @cuda.jit
        def k(out):
            tile = cuda.shared.array((TILE, 2), dtype=float32)
            for j in range(3):
                tile[cuda.threadIdx.x, j] = 0  # @store
        k[blocks, threads, 0, 128](out)  # @use
        """)
    (array,) = program.sources.arrays_at(program.stack("store"))
    assert (array.extent, array.element_size, array.is_shared) == (32, 4, True)
    assert program.marks(array.steps) == ["tile"]
    assert program.sources.loop_variable(*program.places["store"])[0] == "j"
    assert program.sources.launch(program.stack("use"), "k").shared.text == "128"


def test_a_kernel_in_a_string_is_read_as_cpp_on_the_lines_of_the_file():
    program = python('''
        kernel = cp.RawKernel("""\\
        #define STRIDE 3  // @first
        extern "C" __global__ void k(float* p) {
            int i = threadIdx.x * STRIDE;  // @index
            p[i] = 0;  // @store
        }""", "k")
        joined = "__global__ void j(int* p) {\\n p[0] = 1;\\n}\\n"
        arguments = (data,)
        kernel((1,), (32,), arguments, shared_mem=8)  # @use
        ''')
    assert program.sources.locate_embedded("k") == program.places["first"]
    assert program.marks(program.sources.feeding(program.stack("store"))) == ["index", "first"]
    assert program.argument("use").text == "data"
    assert program.sources.locate_embedded("j") is None
    assert [p.name for p in program.sources.parameters("j")] == ["p"]


def test_arguments_pass_through_torch_compile():
    program = python("""
        def step(ids):
            return embed(ids)  # @use
        fast = torch.compile(step, mode="reduce-overhead")
        tokens = torch.randint(0, 200, (4,))  # @tokens
        fast(tokens)  # @call
    """)
    assert "tokens" in fed(program, "use", "call")


def fed(program, *marks):
    operands = program.sources.arguments(program.stack(*marks))
    return set(program.marks(step for operand in operands for step in operand.contents()))


def notebook(*cells):
    first, *others = cells
    return Marked(first, "Cell In[1]", **{f"Cell In[{n}]": text for n, text in enumerate(others, 2)})


def test_a_name_is_followed_through_cells_in_the_order_that_they_ran():
    program = notebook(
        "ids = torch.zeros(4)  # @replaced",
        "ids = torch.ones(4)  # @made",
        "ids[2] = -1  # @changed",
        "ids = ids + 1  # @shifted",
        "embed(ids)  # @use",
        "ids = torch.full((4,), 9)  # @later",
    )
    assert fed(program, "use") == {"made", "changed", "shifted"}


def test_a_function_sees_the_globals_of_the_cell_that_calls_it():
    program = notebook(
        "ids = torch.zeros(4)  # @replaced\ndef look():\n    return embed(ids)  # @use",
        "ids = torch.ones(4)  # @made",
        "look()  # @call",
        "ids = torch.full((4,), 9)  # @later",
    )
    assert fed(program, "use", "call") == {"made"}


def test_a_cell_calls_the_definition_that_was_the_latest_then():
    program = notebook(
        "def make():\n    return torch.zeros(4)  # @first",
        "def make():\n    return torch.ones(4)  # @second",
        "ids = make()\nembed(ids)  # @use",
        "def make():\n    return torch.full((4,), 9)  # @third",
    )
    assert fed(program, "use") == {"second"}
