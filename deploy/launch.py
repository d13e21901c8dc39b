"""What the unit starts: `flight serve`, on the bundle that was last pushed."""

import os
import sys
from pathlib import Path

from msgspec.structs import replace

from common.cli import FAILED, new_app, run
from deploy.layout import Layout
from deploy.shelf import Shelf

app = new_app("launch", "Run the installed service.")


def prepare_environment(layout: Layout) -> None:
    """Call it before NumPy or Numba is imported."""
    os.environ.setdefault("NUMBA_CACHE_DIR", str(layout.cache))
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


@app.default
def launch(root: Path) -> int:
    layout = Layout(root)
    prepare_environment(layout)
    from flight.service.config import load_config
    from flight.service.serve import serve

    config, shelf = load_config(layout.config), Shelf(layout.bundles)
    models = shelf.path(shelf.to_fly()) or config.models
    return 0 if serve(replace(config, models=models)) else FAILED


if __name__ == "__main__":
    sys.exit(run(app))
