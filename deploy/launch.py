"""What the unit starts: `flight serve`, on the bundle that was last pushed. It takes ROOT."""

import sys
from pathlib import Path

from msgspec.structs import replace

from common.cli import FAILED, say
from common.errors import InputError
from deploy.edits import note_loaded
from deploy.layout import Layout
from deploy.shelf import Shelf
from flight.client import ServiceError
from flight.service.config import load_config
from flight.service.serve import serve


def launch(layout: Layout) -> int:
    try:
        config, shelf = load_config(layout.config), Shelf(layout.bundles)
        if shelf.damage:
            say(shelf.damage)
        note_loaded(layout, config)
        models = shelf.path(shelf.to_fly()) or config.models
        return 0 if serve(replace(config, models=models)) else FAILED
    except (InputError, ServiceError, OSError) as error:
        try:
            layout.failure.write_text(str(error))  # as operators may not read the journal
        finally:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    sys.exit(launch(Layout(Path(sys.argv[1]))))
