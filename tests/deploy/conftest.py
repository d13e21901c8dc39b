import msgspec
import pytest

from planner.bundle import SHIPPED_BUNDLE, Bundle, load_bundle
from tests.deploy.companion import Companion


@pytest.fixture(scope="module")
def companion():
    with Companion(OSPREY_WATCHED=0.1) as companion:
        companion.install_prebuilt()
        yield companion


@pytest.fixture
def bare():
    with Companion() as companion:
        yield companion


@pytest.fixture
def bundle(tmp_path, vehicle):
    """Return a function that saves the shipped models, with changes to their manifest."""
    shipped = load_bundle(SHIPPED_BUNDLE, vehicle)

    def save(name="bundle", **changes):
        manifest = msgspec.structs.replace(
            shipped.manifest, **{"training": {"name": name}} | changes
        )
        Bundle(manifest, shipped.files).save(tmp_path / name)
        return tmp_path / name

    save.manifest = shipped.manifest
    return save
