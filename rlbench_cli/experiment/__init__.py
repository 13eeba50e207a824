"""Compose a config, run one training, evaluate it, sweep over many."""
