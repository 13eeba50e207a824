"""A copy of a replay's frames on the GPU, so that a frame crosses the bus once, not each time it is sampled."""

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.replay.buffer import Replay

FRAMES_AT_ONCE = 4096  # a resumed run has a whole replay to send


def has_room(replay: Replay, device: str) -> bool:
    return device == "cpu" or replay.frames.nbytes < torch.cuda.mem_get_info(device)[0] / 2


class Mirror:
    def __init__(self, replay: Replay, device: str) -> None:
        self.replay, self.length = replay, replay.frames.shape[1]
        self.source = torch.from_numpy(replay.frames).flatten(0, 1)
        self.frames = torch.empty_like(self.source, device=device)
        self.sent = np.zeros_like(replay.written)

    def gather(self, places: np.ndarray) -> Tensor:
        """The observations whose newest frames are at these places."""
        if (self.sent != self.replay.written).any():
            self._send()
        rings, slots = np.divmod(places[:, None], self.length)
        stacks = rings * self.length + (slots + np.arange(1 - self.replay.stack, 1)) % self.length
        return self.frames[torch.from_numpy(stacks)].flatten(1)

    def _send(self) -> None:
        new = [
            ring * self.length + np.arange(max(sent, written - self.length), written) % self.length
            for ring, (sent, written) in enumerate(zip(self.sent, self.replay.written, strict=True))
        ]
        for places in torch.from_numpy(np.concatenate(new)).split(FRAMES_AT_ONCE):
            self.frames[places] = self.source[places].to(self.frames.device)
        self.sent[:] = self.replay.written
