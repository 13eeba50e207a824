"""Turns a loss written in plain torch into a fast update."""
