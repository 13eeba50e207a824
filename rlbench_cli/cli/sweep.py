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
    from rlbench_cli.experiment.run import IfStored
    from rlbench_cli.experiment.sweep import plan_grid, sweep, unfinished

    plans = plan_grid(words or [], config, config_dir)
    left, failed = unfinished(plans, IfStored(reuse, again)), 0
    log.info("%d run(s): %d already finished, %d to do.", len(plans), len(plans) - len(left), len(left))
    if left:
        with progress(sum(plan.config.steps for plan in left)) as show:
            failed = sweep(left, IfStored(reuse=reuse), lambda steps: show(steps, ""))
    print_table([plan.config.folder for plan in plans], metric)
    if failed:
        raise RunError(f"{failed} of {len(plans)} runs failed.")
