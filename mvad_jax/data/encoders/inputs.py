"""The kinds of input, and the encoder for each."""

from collections.abc import Collection, Mapping
from typing import Any

from mvad_jax.data.columns.layout import TypedTable, read_training_table
from mvad_jax.data.encoders.encoder import Encoder, Source
from mvad_jax.data.encoders.images import ImageEncoder, looks_like_images, read_images
from mvad_jax.data.encoders.tables import TableEncoder
from mvad_jax.data.opening import loaded, names_dataset, read_dataset


def read_training_input(
    data: Any, reader: str, kinds: Collection[str], column_types: Mapping[Any, str] | None
) -> Source:
    """Read `data` as one of the `kinds`, "table" or "images", that the detector `reader` takes."""
    if isinstance(data, TypedTable):
        return data
    if names_dataset(data):
        dataset = read_dataset(data)
        data = dataset.inputs if "images" in kinds else dataset.as_table()
    if not looks_like_images(data):
        return read_training_table(loaded(data), column_types)
    if "images" not in kinds:
        raise ValueError(f"{reader} takes a table of rows and columns, not images or several views")
    return read_images(data)


def fit_encoder(source: Any) -> Encoder:
    """The encoder for whatever `read_training_input` returned."""
    return TableEncoder.fit(source) if isinstance(source, TypedTable) else ImageEncoder.fit(source)
