"""What `shard` accepts. It is run on several devices in `test_sharding.py`."""

import keras
import pytest

import kgfit


@pytest.mark.backend
@pytest.mark.parametrize("devices", [[], 2, "cpu:0", ["cpu:0", "cpu:0"], ["cpu:999"]])
def test_bad_devices_and_other_backends_are_refused(devices):
    message = "must list some of" if keras.backend.backend() == "jax" else "runs on JAX"
    with pytest.raises(ValueError, match=message):
        kgfit.distribution.shard(devices)
    assert keras.distribution.distribution() is None
