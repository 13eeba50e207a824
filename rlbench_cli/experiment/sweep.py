"""Many runs on a pool of worker processes."""

import logging
import multiprocessing
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from typing import Any

from rlbench_cli.errors import InterruptedRunError, RlbError
from rlbench_cli.experiment import provenance
from rlbench_cli.experiment.compose import Plan
from rlbench_cli.experiment.run import IfStored, check, is_done, run
from rlbench_cli.experiment.signals import Stop
from rlbench_cli.experiment.stored import check_fit
from rlbench_cli.processes import become_worker, signals_held
from rlbench_cli.records.folder import BusyError, Record

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25


@dataclass
class Outcome:
    record: Record | None = None
    error: str | None = None
    busy: bool = False
    warnings: list[str] = field(default_factory=list)


def unfinished(plans: Sequence[Plan], if_stored: IfStored) -> list[Plan]:
    """Checks every plan, so that a mistake in the last does not wait for the first to train."""
    for config in {plan.config.hash: plan.config for plan in plans}.values():
        check_fit(config)
    return [plan for plan in plans if not is_done(plan, check(plan, if_stored))]


def sweep(plans: Sequence[Plan], if_stored: IfStored, on_progress: Callable[[int], None]) -> int:
    """Train them all, reporting the steps taken so far. Returns how many failed."""
    cores = provenance.available_cores()
    workers = max(1, min(len(plans), cores // max(plan.config.threads or 1 for plan in plans)))
    plans = [_with_threads(plan, cores // workers) for plan in plans]
    context = multiprocessing.get_context("spawn")
    steps = context.RawArray("q", len(plans))
    stop = Stop().listen(then=_stop_workers)
    failed, warned = 0, set[str]()

    with ProcessPoolExecutor(workers, context, _start_worker, (steps,)) as pool:
        with signals_held():
            pending = {pool.submit(_work, plan, if_stored, index): index for index, plan in enumerate(plans)}
        while pending and not stop.signal:
            for future in wait(pending, POLL_SECONDS, FIRST_COMPLETED).done:
                index, outcome = pending.pop(future), _outcome(future)
                config = plans[index].config
                name = f"{plans[index].label} on {config.env}, seed {config.seed}"
                for warning in set(outcome.warnings) - warned:
                    log.warning("%s", warning)
                    warned.add(warning)
                if outcome.busy:  # another command is training it: look again after the others
                    pending[pool.submit(_work, plans[index], replace(if_stored, again=False), index)] = index
                elif outcome.record:
                    log.info("%s: eval %.4g in %.0f s", name, outcome.record.eval_score, outcome.record.seconds)
                elif not stop.signal:
                    log.error("%s failed: %s", name, outcome.error)
                    failed += 1
            on_progress(sum(steps))
        pool.shutdown(cancel_futures=True)
    if stop.signal:
        raise InterruptedRunError("Stopped. The same command finishes what is left.", stop.signal)
    return failed


def _with_threads(plan: Plan, share: int) -> Plan:
    return replace(plan, config=plan.config.model_copy(update={"threads": plan.config.threads or share}))


def _stop_workers() -> None:
    for worker in multiprocessing.active_children():
        worker.terminate()  # SIGTERM, on which a worker checkpoints


def _outcome(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except BrokenProcessPool:
        return Outcome(error="a worker process died. The same command goes on from the last checkpoints.")


class _Worker(logging.Handler):
    """A worker's state. Its warnings go to the parent, which says each once."""

    steps: Any
    stop = Stop()
    outcome = Outcome()

    def emit(self, record: logging.LogRecord) -> None:
        self.outcome.warnings.append(record.getMessage())


_worker = _Worker(logging.WARNING)


def _start_worker(steps: Any) -> None:
    _worker.steps = steps
    _worker.stop.listen()
    logging.getLogger("rlbench_cli").addHandler(_worker)
    become_worker()


def _work(plan: Plan, if_stored: IfStored, index: int) -> Outcome:
    outcome = _worker.outcome = Outcome()
    if _worker.stop.signal:
        return outcome
    try:
        outcome.record = run(plan, if_stored, _worker.stop, lambda now: _worker.steps.__setitem__(index, now.steps))
    except BusyError:
        outcome.busy = True
        time.sleep(POLL_SECONDS)
        return outcome
    except RlbError as error:
        outcome.error = str(error)
    except Exception:
        outcome.error = traceback.format_exc()
    _worker.steps[index] = plan.config.steps
    return outcome
