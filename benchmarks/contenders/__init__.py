"""One module a library, each imported only in that library's own process.

A module names its `DISTRIBUTION`, may list the models that it `LACKS`, and has a function for each
task of the sections that it enters:

- `classic`, `shared`, `ranking`, `topk` and `rgcn` take a case, a graph and a `Tick`. They work
  without end, and tick the facts, queries or steps that they have done.
- `matched_classic` and `matched_shared` do the same, for work that is alike in every setting.
- `learn` takes a `Check` instead, and trains ComplEx by the library's best recipe.
- `reading` takes a file; `save` writes the model from which `answer` gives ten tails.
"""
