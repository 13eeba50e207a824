from enum import StrEnum

from rlbench_cli.cli.options import ConfigDir


class Kind(StrEnum):
    algos = "algos"
    envs = "envs"


def list_names(kind: Kind, config_dir: ConfigDir = None) -> None:
    """List the algorithms or the environments."""
    from rlbench_cli.experiment.yaml_files import group_files

    files = group_files(kind.removesuffix("s"), config_dir)
    first_lines = {name: path.read_text("utf-8-sig", "replace").partition("\n")[0] for name, path in files.items()}
    notes = {name: line.lstrip("# ") if line.startswith("#") else "" for name, line in first_lines.items()}
    if kind == Kind.envs:
        from rlbench_cli.envs.names import family, working_specs

        notes |= {spec.id: name for spec in working_specs() if (name := family(spec))}
    width = max(map(len, notes))
    print("\n".join(f"{name:{width}}  {note}".rstrip() for name, note in notes.items()))
