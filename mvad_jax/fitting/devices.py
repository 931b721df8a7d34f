"""The `devices` setting."""

from collections.abc import Sequence
from typing import Any

import jax
from jax.sharding import Mesh

from mvad_jax.training import make_mesh

Devices = int | str | Sequence[Any] | Mesh | None


def training_mesh(devices: Devices, fits: int) -> Mesh | None:
    """Unless a mesh says otherwise, devices split the rows of one fit, or several fits."""
    if devices is None or isinstance(devices, Mesh):
        return devices
    listed = _listed(devices)
    if fits == 1:
        return make_mesh(devices=listed)
    return make_mesh(rows=1, members=len(listed), devices=listed)


def scoring_devices(devices: Devices) -> list[Any]:
    """Those of the devices that belong to this process."""
    return [device for device in _listed(devices) if device.process_index == jax.process_index()]


def _listed(devices: Any) -> list[Any]:
    if devices is None:
        return []
    if isinstance(devices, Mesh):
        return list(devices.devices.flat)
    if isinstance(devices, list | tuple):
        return list(devices)
    if devices != "all" and devices > jax.device_count():
        raise ValueError(f"devices is {devices}, but JAX finds only {jax.device_count()}")
    return jax.devices()[: None if devices == "all" else devices]
