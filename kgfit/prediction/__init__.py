"""The prediction engine: best answers, new facts, probabilities and growth."""
