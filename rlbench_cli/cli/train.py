from typing import TYPE_CHECKING

from rlbench_cli.cli.options import Again, ConfigDir, ConfigFile, Reuse, Words

if TYPE_CHECKING:
    from rlbench_cli.records.folder import Record


def train(
    words: Words = None,
    config: ConfigFile = None,
    config_dir: ConfigDir = None,
    reuse: Reuse = False,
    again: Again = False,
) -> None:
    """Train one seeded run, or resume it.

    For example: rlb train algo=ppo env=Hopper-v4 seed=1 algo.lr=3e-4

    `rlb config` with the same words shows every key.
    """
    from rlbench_cli.cli.progress import progress
    from rlbench_cli.experiment.compose import compose
    from rlbench_cli.experiment.run import IfStored, run
    from rlbench_cli.experiment.signals import Stop

    plan = compose(words or [], config, config_dir)
    with progress(plan.config.steps) as show:
        record = run(plan, IfStored(reuse, again), Stop().listen(), lambda now: show(now.steps, _note(now)))

    compiling = f", after {record.compile_seconds:.0f} s of compiling" if record.compile_seconds >= 0.5 else ""
    print(f"{record.label} on {record.env}, seed {record.seed}")
    print(f"eval score   {_score(record.eval_score)}  (final policy, {record.eval['episodes']} unseen episodes)")
    print(f"train score  {_score(record.train_score)}  (last {min(record.episodes, 100)} training episodes)")
    print(f"speed        {_rate(record)}  ({record.steps:,} steps in {record.seconds:.1f} s{compiling})")
    print(f"folder       {plan.config.folder.path}")


def _score(score: float | None) -> str:
    return "none" if score is None else f"{score:,.1f}" if abs(score) >= 100 else f"{score:.4g}"


def _rate(record: "Record") -> str:
    return f"{record.steps / max(record.seconds, 1e-3):,.0f} steps/s"


def _note(record: "Record") -> str:
    return f", {_rate(record)}, return {_score(record.train_score)}" if record.episodes else ""
