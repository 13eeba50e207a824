import logging

from rlbench_cli.cli.options import Again, ConfigDir, ConfigFile, Metric, MetricOption, Reuse, Words
from rlbench_cli.errors import RunError

log = logging.getLogger(__name__)


def sweep(
    words: Words = None,
    config: ConfigFile = None,
    config_dir: ConfigDir = None,
    reuse: Reuse = False,
    again: Again = False,
    metric: MetricOption = Metric.eval,
) -> None:
    """Train a grid of runs on every core, then print their table.

    For example: rlb sweep algo=ppo env=Hopper-v4,HalfCheetah-v4 seeds=3

    Any key takes a list (a,b,c) or 'range(start,stop)'. seeds=N is seeds 0 to N-1.
    """
    from rlbench_cli.cli.progress import progress
    from rlbench_cli.cli.report import print_table
    from rlbench_cli.experiment import overrides
    from rlbench_cli.experiment.compose import compose
    from rlbench_cli.experiment.run import IfStored
    from rlbench_cli.experiment.sweep import sweep, unfinished

    grid = (compose(one, config, config_dir) for one in overrides.expand(words or []))
    plans = {plan.config.folder: plan for plan in grid}
    if_stored, failed = IfStored(reuse, again), 0
    left = unfinished(list(plans.values()), if_stored)
    log.info("%d run(s): %d already finished, %d to do.", len(plans), len(plans) - len(left), len(left))
    if left:
        with progress(sum(plan.config.steps for plan in left)) as show:
            failed = sweep(left, if_stored, lambda steps: show(steps, ""))
    print_table(list(plans), metric)
    if failed:
        raise RunError(f"{failed} of {len(plans)} runs failed.")
