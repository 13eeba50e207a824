"""Train reinforcement-learning agents and turn seeded runs into benchmark tables."""

__version__ = "0.1.0"
