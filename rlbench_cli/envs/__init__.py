"""Gymnasium environments, stepped as a batch that returns real transitions."""
