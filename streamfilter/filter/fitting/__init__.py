"""The parts of a refit: its schedule, kinds, statistics, groups and models."""
