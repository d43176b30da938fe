import numpy as np
import pytest
import rasterio
from affine import Affine

from tests.web import serving


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with serving(tmp_path) as site:
        yield site


@pytest.fixture
def write_tif(tmp_path):
    """Write bands as a GeoTIFF of 10 m cells; keywords are creation options or band metadata."""

    def write(name, values, *, descriptions=None, scales=None, offsets=None, **profile):
        bands = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
        count, height, width = bands.shape
        profile = {"crs": "EPSG:32633", "transform": Affine(10, 0, 5e5, 0, -10, 4e6), **profile}
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        with rasterio.open(
            path, "w", count=count, height=height, width=width, dtype=bands.dtype, **profile
        ) as file:
            file.write(bands)
            metadata = {"descriptions": descriptions, "scales": scales, "offsets": offsets}
            for key, value in metadata.items():
                if value is not None:
                    setattr(file, key, value)
        return path

    return write
