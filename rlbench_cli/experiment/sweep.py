"""Many runs on a pool of worker processes."""

import logging
import multiprocessing
import os
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlbench_cli.errors import InterruptedRunError, RlbError, UsageError
from rlbench_cli.experiment import overrides, provenance
from rlbench_cli.experiment.compose import Plan, compose
from rlbench_cli.experiment.run import IfStored, check, is_done, run
from rlbench_cli.experiment.signals import Stop
from rlbench_cli.experiment.stored import check_fit, device_for
from rlbench_cli.processes import become_worker, signals_held
from rlbench_cli.records.folder import BusyError, Record, RunFolder

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
NOT_STARTED = -1


@dataclass
class Outcome:
    record: Record | None = None
    error: str | None = None
    busy: bool = False  # another command is training it
    warnings: list[str] = field(default_factory=list)


def plan_grid(words: Sequence[str], config_file: Path | None, config_dir: Path | None) -> list[Plan]:
    plans: dict[RunFolder, Plan] = {}
    for one in overrides.expand(words):
        plan = compose(one, config_file, config_dir)
        if (first := plans.setdefault(plan.config.folder, plan)).config.model_dump() != plan.config.model_dump():
            differing = " and ".join(sorted({*first.overrides} ^ {*plan.overrides}))
            raise UsageError(f"{differing} are one and the same run on disk. Give each its own command and out=.")
    return list(plans.values())


def unfinished(plans: Sequence[Plan], if_stored: IfStored) -> list[Plan]:
    """Checks every plan, so that a mistake in the last does not wait for the first to train."""
    for config in {(plan.config.hash, plan.config.device): plan.config for plan in plans}.values():
        check_fit(config)
        device_for(config)
    left = [plan for plan in plans if not is_done(plan, check(plan, if_stored))]
    for plan in left if if_stored.again else []:  # all now, so that a stopped sweep leaves no old run among the new
        if (folder := plan.config.folder).path.exists():
            with folder.locked():
                folder.move_aside()
    return left


def sweep(plans: Sequence[Plan], if_stored: IfStored, on_progress: Callable[[int], None]) -> int:
    """Train them all, reporting the steps taken so far. Returns how many failed."""
    cores = provenance.available_cores()
    workers = max(1, min(len(plans), cores // max(plan.config.threads or 1 for plan in plans)))
    left = {index: _with_threads(plan, cores // workers) for index, plan in enumerate(plans)}
    context = multiprocessing.get_context("spawn")
    steps = context.RawArray("q", len(plans))
    stop = Stop().listen(then=_stop_workers)
    failed, warned = 0, set[str]()

    while left and not stop.signal:  # again for runs that were busy, or were waiting in a pool that broke
        with ProcessPoolExecutor(workers, context, _start_worker, (steps,)) as pool:
            pending = {}
            with signals_held(), suppress(BrokenProcessPool):
                for index, plan in left.items():
                    steps[index] = NOT_STARTED
                    pending[pool.submit(_work, plan, if_stored, index)] = index
            blameless = set(left) - {min(left)}  # so that even a pool which cannot start makes headway
            while pending and not stop.signal:
                for future in wait(pending, POLL_SECONDS, FIRST_COMPLETED).done:
                    index = pending.pop(future)
                    outcome = Outcome(error="a worker process died.") if future.exception() else future.result()
                    for warning in set(outcome.warnings) - warned:
                        log.warning("%s", warning)
                        warned.add(warning)
                    if not (stop.signal or outcome.busy or (steps[index] == NOT_STARTED and index in blameless)):
                        failed += not _announce(left.pop(index), outcome)
                on_progress(sum(max(count, 0) for count in steps[:]))
            pool.shutdown(cancel_futures=True)
    if stop.signal:
        raise InterruptedRunError("Stopped. The same command (without --again) finishes what is left.", stop.signal)
    return failed


def _announce(plan: Plan, outcome: Outcome) -> bool:
    name = f"{plan.label} on {plan.config.env}, seed {plan.config.seed}"
    if outcome.record:
        log.info("%s: eval %.4g in %.0f s", name, outcome.record.eval_score, outcome.record.seconds)
    else:
        log.error("%s failed: %s", name, outcome.error)
    return outcome.record is not None


def _with_threads(plan: Plan, share: int) -> Plan:
    return replace(plan, config=plan.config.model_copy(update={"threads": plan.config.threads or share}))


def _stop_workers() -> None:
    for worker in multiprocessing.active_children():
        worker.terminate()  # SIGTERM, on which a worker checkpoints and leaves


class _Worker(logging.Handler):
    """A worker's state. Its warnings go to the parent, which says each once."""

    steps: Any
    stop = Stop()
    outcome: Outcome | None = None  # of the run in hand

    def emit(self, record: logging.LogRecord) -> None:
        if self.outcome:
            self.outcome.warnings.append(record.getMessage())

    def leave_if_idle(self) -> None:
        if self.stop.signal and self.outcome is None:
            os._exit(0)


_worker = _Worker(logging.WARNING)


def _start_worker(steps: Any) -> None:
    _worker.steps = steps
    _worker.stop.listen(then=_worker.leave_if_idle)
    logging.getLogger("rlbench_cli").addHandler(_worker)
    become_worker()


def _work(plan: Plan, if_stored: IfStored, index: int) -> Outcome:
    outcome = _worker.outcome = Outcome()
    _worker.steps[index] = 0
    try:
        outcome.record = run(plan, if_stored, _worker.stop, lambda now: _worker.steps.__setitem__(index, now.steps))
    except BusyError:
        outcome.busy = True
        time.sleep(POLL_SECONDS)
    except RlbError as error:
        outcome.error = str(error)
    except Exception:
        outcome.error = traceback.format_exc()
    finally:
        _worker.outcome = None
        _worker.leave_if_idle()
    _worker.steps[index] = 0 if outcome.busy else plan.config.steps
    return outcome
