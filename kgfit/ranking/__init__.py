"""The ranking engine: score queries against all entities, block by block, and count."""
