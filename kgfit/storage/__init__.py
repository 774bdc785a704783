"""The model file, and writing that is all or nothing. Nothing here imports Keras."""
