"""Names a computation by the operations that it performs.

Two functions share compiled code exactly when they do the same thing, whatever their source or closure.
Watching one eager call takes milliseconds; tracing it would first spend a second on imports.
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


class _Recorder(TorchDispatchMode):
    def __init__(self, inputs: list[Tensor]) -> None:
        super().__init__()
        self.lines = [repr([(tensor.shape, tensor.stride(), tensor.dtype) for tensor in inputs])]
        self.alive = list(inputs)  # so that no id is reused
        self.numbers = {id(tensor): number for number, tensor in enumerate(inputs)}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default imports Dynamo only to switch it off

    def describe(self, structure: Any) -> str:
        def name(tensor: Tensor) -> Any:  # a tensor that no operation made is a constant
            return f"%{self.numbers[id(tensor)]}" if id(tensor) in self.numbers else tensor.tolist()

        return repr(tree_map_only(Tensor, name, structure))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.lines.append(f"{func} {self.describe((args, kwargs))}")
        result = func(*args, **(kwargs or {}))
        for leaf in tree_leaves(result):
            if isinstance(leaf, Tensor):
                self.numbers[id(leaf)] = len(self.alive)
                self.alive.append(leaf)
        return result


def signature(function: Callable[..., Sequence[Tensor]], buffers: list[Tensor]) -> str:
    copies = [buffer.clone() for buffer in buffers]
    with _Recorder(copies) as recorder:
        results = function(*copies)
    return hashlib.sha256("\n".join([*recorder.lines, recorder.describe(results)]).encode()).hexdigest()
