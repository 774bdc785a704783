"""From scores to ranks, answers, probabilities and discoveries. Nothing here imports Keras."""
