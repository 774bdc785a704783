"""Evidence from the entities' attributes: a further stage, over the second stage's list."""
