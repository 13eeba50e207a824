"""One file a command: parse, call, print. Heavy imports wait until a command runs."""
