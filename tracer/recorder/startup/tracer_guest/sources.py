"""Source that only the process knows: a notebook's cells, and the lines behind torch.compile's graphs.

recorder/sources.py reads the result.
"""

import json
import os
from typing import Any

from tracer_guest.names import attributes, instances, loaded


def save(path: str) -> None:
    found = {"cells": cells(), **_compiled_graphs()}
    if any(found.values()):
        with open(f"{path}-draft", "wb") as file:
            file.write(json.dumps(found).encode())
        os.rename(f"{path}-draft", path)


def ipython_shell() -> Any:
    return getattr(loaded("IPython.core.interactiveshell", "InteractiveShell"), "_instance", None)


def cells() -> list[dict[str, Any]]:
    """Those that IPython has compiled, each with the number of its latest run."""
    shell = ipython_shell()
    if shell is None:
        return []
    cached, history = loaded("linecache", "cache"), getattr(shell.history_manager, "input_hist_parsed", [])
    found = []
    for file, number in list(getattr(shell.compile, "_filename_map", {}).items()):
        text = "".join(cached[file][2]) if len(cached.get(file, ())) > 2 else ""
        is_in_history = number < len(history) and history[number].split() == text.split()
        found.append({"file": file, "number": number, "text": text, "is_in_history": is_in_history})
    return [cell for cell in found if cell["text"]]


def _compiled_graphs() -> dict[str, Any]:
    """Dynamo traces the program afresh in each run. Inductor's listings may come from its cache."""
    graph = loaded("torch.fx.graph", "Graph")
    homes = "torch._inductor.output_code", "torch._inductor.codecache"  # it moved in 2.6
    compiled = next(filter(None, (loaded(home, "CompiledFxGraph") for home in homes)), None)
    traces, listings = [], {}
    for found in instances(graph, compiled) if compiled else ():
        if issubclass(type(found), graph):
            traces.append({node.name: trace for node in found.nodes if (trace := _dynamos_trace(node))})
        elif listing := attributes(found).get("inductor_post_grad_graph_str"):
            listings[found.cache_key] = listing
    return {"traces": list(filter(None, traces)), "listings": listings}


def _dynamos_trace(node: Any) -> dict[str, Any] | None:
    """The ATen nodes of later graphs inherit the trace, under names that may clash with these."""
    meta = node.meta
    if not node.op.startswith("call") or "original_aten" in meta or not meta.get("stack_trace"):
        return None
    module = next(reversed(meta.get("nn_module_stack") or ("",))).partition("@")[0]
    return {"text": meta["stack_trace"], "module": int(module) if module.isdecimal() else None}
