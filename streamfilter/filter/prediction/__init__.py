"""Each sensor's distribution, given its past and the other sensors."""
