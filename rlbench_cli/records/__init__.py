"""A run on disk: the only thing that training and reporting share."""
