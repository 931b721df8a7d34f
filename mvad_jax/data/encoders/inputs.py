"""The kinds of training input, and the encoder for each."""

import dataclasses
from collections.abc import Collection
from typing import Any

from mvad_jax.data.columns.layout import read_training_table
from mvad_jax.data.columns.typed import TypedTable
from mvad_jax.data.encoders.encoder import Encoder, Source
from mvad_jax.data.encoders.images import ImageEncoder, decoded_images, read_images
from mvad_jax.data.encoders.photographs import Photographs
from mvad_jax.data.encoders.tables import TableEncoder
from mvad_jax.data.encoders.views import (
    ColumnTypes,
    Groups,
    Views,
    ViewsEncoder,
    read_training_views,
)
from mvad_jax.data.opening import are_images, are_views
from mvad_jax.data.pictures import ImageFiles, PhotoShape, is_photograph
from mvad_jax.data.table import Dataset


@dataclasses.dataclass(frozen=True)
class Reader:
    """Types training rows as one of the `kinds` that the detector called `name` takes."""

    name: str
    kinds: Collection[str]
    column_types: ColumnTypes | None = None
    views: Groups | None = None
    anomaly_value: Any = None
    photographs: str = "never"
    """Which images go to a pretrained network: "never", "if large" or "always"."""

    @property
    def file_shape(self) -> PhotoShape | None:
        return None if self.photographs == "never" else PhotoShape()

    def __call__(self, data: Any) -> Source:
        if (photos := self._as_photographs(data)) is not None:
            return photos
        data = decoded_images(data.images if isinstance(data, Photographs) else data)
        grouped = "table" not in self.kinds or self.views is not None or isinstance(data, Views)
        if "views" in self.kinds and (grouped or are_views(data)):
            return read_training_views(data, self.views, self.column_types)
        if isinstance(data, TypedTable):
            return data
        if isinstance(data, Dataset):
            data = data.inputs if "images" in self.kinds else data.as_table()
        if not are_images(data):
            if self.photographs == "always":
                raise ValueError(f"{self.name} expected photographs, and not a table")
            return read_training_table(data, self.column_types)
        if "images" not in self.kinds:
            raise ValueError(
                f"{self.name} takes a table of rows and columns, not images or several views"
            )
        return read_images(data)

    def _as_photographs(self, data: Any) -> Photographs | None:
        images = data.inputs if isinstance(data, Dataset) else data
        if self.photographs == "never":
            return None
        if isinstance(images, Photographs | ImageFiles) or (
            self.photographs == "always" and are_images(images)
        ):
            return Photographs.of(images)
        if self.views is not None or are_views(images) or not are_images(images):
            return None
        _, *size, channels = (images := read_images(images)).shape
        return Photographs(images) if is_photograph(size) and channels in (1, 3, 4) else None


def kind_of(source: Source) -> str:
    """Whether a `Reader` found a "table", "views", "images" or "photographs"."""
    return {TypedTable: "table", Views: "views", Photographs: "photographs"}.get(
        type(source), "images"
    )


def fit_encoder(source: Any) -> Encoder:
    """The usual encoder for whatever a `Reader` returned."""
    encoders: Any = {"table": TableEncoder, "views": ViewsEncoder, "images": ImageEncoder}
    return encoders[kind_of(source)].fit(source)
