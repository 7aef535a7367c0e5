"""What native/python/census.c runs at a fault. It loads census.py behind the back of the import system.

An import could run the program's finders, wait for a lock that a stopped thread holds, and leave modules
behind. So the census may use only built-in modules, and those that every framework has already imported.
"""

import _imp
import builtins
import os
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

_PACKAGE = "tracer_guest."


def main(script: bytes, folder: bytes) -> None:
    ours: dict[str, ModuleType] = {}

    def load(name: str, *_: Any) -> ModuleType:
        if name.startswith(_PACKAGE):
            if name not in ours:
                path = os.path.join(os.path.dirname(os.fsdecode(script)), f"{name[len(_PACKAGE) :]}.py")
                module = ours[name] = ModuleType(name)
                vars(module)["__builtins__"] = {**vars(builtins), "__import__": load}
                with open(path, "rb") as file:
                    exec(compile(file.read(), path, "exec"), vars(module))
            return ours[name]
        if name in sys.modules or name not in sys.builtin_module_names:
            return sys.modules[name]
        module = _imp.create_builtin(SimpleNamespace(name=name))  # type: ignore[arg-type]
        _imp.exec_builtin(module)
        return module

    stem = os.path.join(os.fsdecode(folder), str(os.getpid()))
    try:
        if "IPython" in sys.modules:
            load(f"{_PACKAGE}cell_output").show_after_cell(f"{stem}.report")
        if any(framework in sys.modules for framework in ("torch", "cupy", "jax")):
            load(f"{_PACKAGE}census").save(f"{stem}.census")
    finally:
        if "IPython" in sys.modules or "torch._inductor" in sys.modules:
            load(f"{_PACKAGE}sources").save(f"{stem}.sources")
