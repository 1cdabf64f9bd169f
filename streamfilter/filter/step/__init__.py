"""The filter's causal step, compiled. `run` is the way in, and docs/method.md tells the story."""
