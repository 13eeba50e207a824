"""One launch for a whole update. This has not yet run on a GPU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def graphed(function: Callable[..., Sequence[Tensor]], buffers: list[Tensor]) -> Callable[[], Sequence[Tensor]]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(buffers[0].device):
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):  # lazy initialisation cannot be captured; copies keep it from training
                function(*(buffer.clone() for buffer in buffers))
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            results = function(*buffers)

    def replay() -> Sequence[Tensor]:
        graph.replay()
        return results

    return replay
