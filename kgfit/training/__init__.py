"""The training engine: recipes, losses, the step and its row-wise update."""
