"""Every default and tuned value, installed as `rlbench_cli.configs`."""
