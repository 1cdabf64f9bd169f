"""One stream's filter: the step, its window and its refits."""
