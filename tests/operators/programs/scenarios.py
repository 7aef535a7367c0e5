"""Faulty uses of tensors, on the CPU. Its checks raise, and such an error stands in for the GPU's fault.

Each scenario's answer is kept as NAME/fault.0. A comment names each line that a test looks for.
"""

import sys
import threading
from contextlib import suppress
from types import ModuleType, SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset
from tracer_guest.operators import answer, mode, replays, request, safety, tape

TABLE = nn.Embedding(10, 4)  # table
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def moved_by(move):
    def run():
        ids = torch.zeros(3, 4, dtype=torch.long)
        ids[1, 2] = 77  # stored
        TABLE(move(ids))

    return run


MOVES = {
    "views": lambda x: x.t()[1:].unsqueeze(0).expand(2, -1, -1),
    "cat": lambda x: torch.cat([torch.ones(3, 2, dtype=torch.long), x], dim=1),
    "stack": lambda x: torch.stack([x * 0, x], dim=2),
    "indexing": lambda x: x[torch.tensor([2, 1, 1]), 1:],
    "masking": lambda x: x[x != 5],
    "gather": lambda x: x.gather(1, torch.tensor([[0], [2], [1]])),
    "where": lambda x: torch.where(x > 3, x, 1),
    "padding": lambda x: F.pad(x, (2, 1), value=3),
    "conversion": lambda x: x.to(torch.int32).flip(0).roll(1, 1).contiguous(),
    "sorting": lambda x: x.flatten().sort().values,
    "copy": lambda x: torch.ones(5, 4, dtype=torch.long).index_copy_(0, torch.tensor([4, 0, 2]), x),
    "out": lambda x: torch.cat([x, x], out=torch.empty(0, dtype=torch.long)),
    "other_elements": lambda x: x.masked_fill_(x == 0, 1).index_fill_(0, torch.tensor([0]), 2),
}
SCENARIOS |= {f"move_{name}": moved_by(move) for name, move in MOVES.items()}


@scenario
def inference_mode():
    with torch.inference_mode():
        labels = torch.tensor([1, 4])
        shifted = labels + 1  # shifted
        F.cross_entropy(nn.Linear(3, 5)(torch.ones(2, 3)), shifted)  # five classes


@scenario
def ignored_label():
    F.cross_entropy(torch.zeros(3, 5), torch.tensor([-100, 2, -1]))


@scenario
def shrunk():
    features, edges = torch.zeros(30, 2), torch.tensor([3, -25, 20])
    kept = features[torch.arange(30) % 2 == 0]  # halved
    (kept * 2).relu()[edges[::2]]


@scenario
def numpy_array():
    codes = np.array([[1, 2], [3, 40]])
    TABLE(torch.from_numpy(codes)[1])  # from numpy


@scenario
def changed_unseen():
    ids = torch.zeros(4, dtype=torch.long)
    ids.numpy()[2] = 99
    TABLE(ids)


@scenario
def nan():
    logits = torch.empty(2, 3).fill_(float("nan")).zero_()
    masked = logits.masked_fill(torch.tensor([True, False, False]), float("-inf")).softmax(1)
    unrelated = torch.zeros(1) / 0
    for scale in (2.0, 1.0, 0.0):
        scaled = masked * scale
        weights = scaled / scaled.sum(1, keepdim=True)  # zero by zero
        torch.multinomial(weights.exp(), 1)
    return unrelated


@scenario
def overflow():
    large = torch.full((4,), 300.0, dtype=torch.half)
    squares = large * large  # overflows
    TABLE((squares - squares).long() + 0)


class Rows(Dataset):
    def __len__(self):
        return 40

    def __getitem__(self, i):
        label = 10 if i == 29 else 1
        return {"tokens": torch.ones(2 if i == 14 else 3, dtype=torch.long), "label": label}  # returned


def padded(rows):
    return nn.utils.rnn.pad_sequence([row["tokens"] for row in rows], True, 10)  # padded


def left_padded(rows):
    return torch.stack([F.pad(row["tokens"], (3 - len(row["tokens"]), 0), value=10) for row in rows[::-1]])


def labelled(rows):
    return torch.utils.data.default_collate([{"label": row["label"]} for row in rows])["label"]


def loading(dataset, **options):
    def run():
        for batch in DataLoader(dataset(), batch_size=4, **options):
            TABLE(batch[0] if isinstance(batch, list) else batch)

    return run


def stored_rows():
    return TensorDataset(torch.arange(24) // 2)  # stored rows


SCENARIOS |= {
    "padding_in_a_worker": loading(Rows, collate_fn=padded, num_workers=2),
    "padding_in_the_loop": loading(Rows, collate_fn=padded),
    "left_padding": loading(Rows, collate_fn=left_padded),
    "label_in_a_worker": loading(lambda: Subset(Rows(), range(20, 40)), collate_fn=labelled, num_workers=1),
    "stored_rows": loading(stored_rows, num_workers=1),
}


@scenario
def thread():
    def work():
        with suppress(IndexError):
            TABLE(torch.arange(11))  # in a thread

    worker = threading.Thread(target=work)
    worker.start()
    worker.join()


@scenario
def compiled():
    @torch.compile(fullgraph=True)
    def look_up(ids):
        return TABLE(ids * 3)  # compiled

    look_up(torch.arange(5))


@scenario
def graph():
    static, count = torch.zeros(2, dtype=torch.long), torch.zeros(1, dtype=torch.long)
    safety.Capture.calls = calls = []
    count.add_(1)
    TABLE(static[1:] + count)  # captured
    safety.Capture.calls = None
    static.copy_(torch.tensor([3, 8]))  # graph input
    with mode._disable_current_modes():
        answer.write(replays.Rehearsal(calls).failing_call())


@scenario
def custom_kernel():
    class JITFunction:
        arg_names = ("table_ptr", "rows_ptr", "stride", "n")
        params = tuple(
            SimpleNamespace(name=name, default=None, is_constexpr=False, do_not_specialize=False)
            for name in arg_names
        )

        def __init__(self, name, work):
            self.__name__, self.work = name, work

        def run(self, *args):
            self.work(*args)

    jit = ModuleType("jit")
    jit.JITFunction = JITFunction
    mode.follow_triton(jit)
    table, rows = torch.zeros(1, 4).expand(6, 4), torch.empty(3, dtype=torch.long).zero_()  # expanded
    JITFunction("choose", lambda *given: rows.numpy().fill(512)).run(table, rows, 1, 3)  # chosen
    JITFunction("take", lambda *given: table[rows]).run(table, rows, 1, 3)


@scenario
def one_based():
    for turn in range(10):
        if turn < 10:
            TABLE(torch.tensor([turn]) + 1)  # one-based


@scenario
def narrow_labels():
    species = np.array([3, 150, 20])
    packed = species.astype("int8")  # packed
    F.cross_entropy(torch.zeros(3, 200), torch.from_numpy(packed).long())


@scenario
def narrow_tensor():
    packed = torch.tensor([3, 150]).to(torch.int8)  # packed tensor
    F.cross_entropy(torch.zeros(2, 200), packed.long())


@scenario
def odd_samples():
    class Broken(dict):
        def items(self):
            raise ValueError

    assert len(list(DataLoader([Broken()], collate_fn=len))) == 1
    (problem,) = request.FOLDER.glob("problem.*")
    problem.unlink()
    TABLE(torch.tensor([10]))


@scenario
def merged_axes():
    rows = torch.zeros(2, 3, 1)  # three rows
    columns = torch.zeros(1, 1, 4)  # four columns
    (rows + columns).flatten(1).gather(1, torch.tensor([[12], [30]]))


@scenario
def through_a_linear_layer():
    frames = torch.zeros(2, 9, 4)  # nine frames
    nn.Linear(4, 5)(frames)[:, torch.tensor([9])]


@scenario
def two_conversions():
    words = [3, 11]  # words
    tags = [1, 2]  # tags
    _, ids = torch.tensor(tags), torch.tensor(words)
    TABLE(ids)


@scenario
def label_among_tokens():
    def collate(samples):
        return torch.tensor([sample["label"] for sample in samples])

    TABLE(next(iter(DataLoader([{"tokens": [4, 12], "label": 12}], collate_fn=collate))))


@scenario
def carried_past_a_long_history():
    done = torch.ones(1, dtype=torch.long)
    for _ in range(60):
        done = (done & done) | (done & done)
    TABLE(done * 0 + torch.tensor([44]))  # carried


@scenario
def long_run():
    early, count = torch.arange(12), torch.zeros(1, dtype=torch.long)  # early
    for _ in range(2 * tape._RECENT_CALLS):
        count = count + 1
    assert len(tape._recent) <= tape._RECENT_CALLS and len(tape._storages) < 100
    TABLE(early)


if __name__ == "__main__":
    tape._RECENT_CALLS = 200
    safety.has_failed = lambda: isinstance(sys.exc_info()[1], IndexError | RuntimeError)
    for name, run in SCENARIOS.items():
        with suppress(IndexError, RuntimeError):
            run()
        mode._thread.has_faulted = False
        (request.FOLDER / name).mkdir()
        for path in request.FOLDER.glob("fault.*"):
            path.rename(request.FOLDER / name / "fault.0")
