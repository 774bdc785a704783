"""Graphs, their files and their batches. Only `dataset` touches Keras."""
