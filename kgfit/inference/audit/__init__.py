"""Which known facts look wrong, which contradict others, and which the graph implies but lacks."""
