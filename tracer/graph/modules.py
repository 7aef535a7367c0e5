"""The `torch.nn.Module` that a call came from, and short forms of the paths in a model."""

import re
from collections import Counter
from functools import cached_property

from msgspec.structs import replace

from tracer.session.evidence import Evidence
from tracer.session.places import Stack
from tracer.session.tensors import Module

# What PEFT, torch.compile, DDP, FSDP, checkpointing and Lightning put around a model.
_WRAPPER = re.compile(r"(?<![^.])(?:base_model\.model|_orig_mod|module|_\w+_module)(?:\.|$)")
_LONG = 5  # parts


class Modules:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def running(self, stack: Stack) -> Module | None:
        """Compiled code can serve other modules than the one that it was traced in, such as later layers."""
        called = self._called(stack)
        traced = next((self._evidence.modules.get(f.owner) for f in stack if f.inlined and f.owner), None)
        if traced is None or called is None:
            return traced or called
        # The outermost module has its variable's name, which its parts' paths lack.
        outermost = next(frame.owner for frame in reversed(stack) if frame.owner and not frame.inlined)
        is_root = self._evidence.modules.get(outermost) is called and not re.search(r"\.|^\d+$", called.path)
        return traced if is_root or traced.path.startswith(f"{called.path}.") else called

    def _called(self, stack: Stack) -> Module | None:
        """The innermost that is known. One that has gone may have left its id to another."""
        entered = 0
        for depth, frame in enumerate(stack):
            if frame.owner is not None and not frame.inlined:
                module = self._evidence.modules.get(frame.owner)
                if module and _has_entered(module, stack[entered:depth]):
                    return module
                entered = depth
        return None

    def short(self, path: str) -> str:
        """Without its wrappers, unless another part of the program would then have the same name."""
        forms = (form for form in _forms(path) if self._uses[form] <= (path in self._paths))
        return next(forms, path)

    def shortened(self, module: Module) -> Module:
        return replace(module, path=self.short(module.path))

    @cached_property
    def _paths(self) -> set[str]:
        tensors = (sighting.tensor for sighting in self._evidence.tensors)
        weights = {tensor.name for tensor in tensors if tensor.name and tensor.is_weight}
        return weights | {module.path for module in self._evidence.modules.values()}

    @cached_property
    def _uses(self) -> Counter[str]:
        """A wrapper and the module in it may share a name."""
        wrappers = {
            found.string[: found.start()].rstrip(".")
            for path in self._paths
            for found in _WRAPPER.finditer(path)
            if found.start()
        }
        return Counter(form for path in self._paths - wrappers for form in {path, *_forms(path)})


def _forms(path: str) -> list[str]:
    """Shortest first."""
    pieces = _WRAPPER.split(path)
    return [pieces[-1]] * (path.count(".") + 1 >= _LONG and bool(pieces[-1])) + ["".join(pieces).rstrip(".")]


def _has_entered(module: Module, called: Stack) -> bool:
    if module.forward is None:
        return True
    file, first, last = module.forward
    return any(frame.file == file and first <= (frame.line or 0) <= last for frame in called)
