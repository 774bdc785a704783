"""What earlier format versions stored, as the present one does."""

import json
from typing import Any

import numpy as np

from kgfit.storage.members import Arrays, Members, nested


def record_from_version_1(
    old: dict[str, Any], members: Members, config: dict[str, Any]
) -> tuple[dict[str, Any], Arrays]:
    """Version 1 kept all but the history in two dictionaries of notes."""
    notes, calibration = old["notes"], old["fitted_notes"].get("calibration")
    earlier = notes.get("before_refit")
    values = {
        "history": old["history"],
        "kept_epoch": notes.get("kept_epoch"),
        "scale": _scale(config),
        "before_refit": earlier
        and {n: earlier.get(n) for n in ("assessment", "history", "kept_epoch")},
    }
    return values, nested(
        frozen={kind: np.array(ids, np.int32) for kind, ids in notes.get("frozen", {}).items()},
        inherited=_constraints(notes["rules"], members) if "rules" in notes else None,
        calibration=calibration and {"weights": np.array(calibration["weights"])},
        fingerprint=calibration and np.array(calibration["fingerprint"]),
    )


def _scale(config: dict[str, Any]) -> float | None:
    if recipe := (config.get("compile_config") or {}).get("recipe"):
        return recipe["config"]["scale"]
    arguments = config.get("config", {})
    is_on_sphere = config.get("registered_name") == "kgfit>TransE" and arguments.get(
        "normalize", True
    )
    return 10.0 if is_on_sphere and arguments.get("margin") is None else None


def _constraints(rules: dict[str, Any], members: Members) -> Arrays:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # The graph may have been extended since. Its new relations take the types seen with them.
    sizes = json.loads(bytes(members["assets/graph/graph.json"]))["sizes"]
    num_nodes, num_relations = rules["sizes"][0], sizes["relation"]
    entities = pq.ParquetFile(pa.py_buffer(members["assets/graph/entity.parquet"])).read()
    kinds = np.zeros(num_nodes, np.int32)
    if "type" in entities.column_names:
        types = entities["type"].combine_chunks().dictionary_encode()
        kinds = types.indices.fill_null(-1).to_numpy()[:num_nodes] + 1
    takes = np.zeros((2, num_relations, kinds.max() + 1), bool)
    takes[tuple(np.transpose(rules["takes"]))] = takes[..., 0] = True
    return {
        "untrained_entities": np.isin(np.arange(num_nodes), rules["untrained_entities"]),
        "untrained_relations": ~np.isin(np.arange(num_relations), rules["trained_relations"]),
        "loops": np.isin(np.arange(num_relations), rules["loops"]),
        "single": np.zeros(2 * num_relations, bool),
        "kinds": kinds,
        "takes": takes.reshape(2 * num_relations, -1),
    }
