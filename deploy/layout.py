"""Where things are on the vehicle. The installer uses it before anything else is installed."""

from dataclasses import dataclass
from pathlib import Path

UNIT, USER = "osprey.service", "osprey"
COMPLETE = "complete"  # the file that is written last in a release
NEEDS_BUNDLE = "flies no mission until you push a bundle that suits it"


class DeployError(RuntimeError):
    """The work failed. The message is one line: the cause, and the remedy."""


@dataclass(frozen=True)
class Layout:
    root: Path = Path("/")

    @property
    def is_system(self) -> bool:
        """Any other root is a test's: no user is made, and nothing outside it is touched."""
        return self.root == Path("/")

    @property
    def user(self) -> str:
        """Who root becomes before it runs anything of a release."""
        return USER if self.is_system else "root"

    @property
    def releases(self) -> Path:
        return self.root / "opt/osprey/releases"

    @property
    def current(self) -> Path:
        """A link to the release in use, which is a virtual environment."""
        return self.root / "opt/osprey/current"

    @property
    def config(self) -> Path:
        return self.root / "etc/osprey/flight.toml"

    @property
    def state(self) -> Path:
        return self.root / "var/lib/osprey"

    @property
    def bundles(self) -> Path:
        return self.state / "bundles"

    @property
    def cache(self) -> Path:
        return self.root / "var/cache/osprey"

    @property
    def failure(self) -> Path:
        """Why the service last failed to start."""
        return self.state / "failure.txt"

    @property
    def loaded(self) -> Path:
        """What the running service read at its start. systemd removes it when that ends."""
        return self.root / "run/osprey/loaded.json"

    @property
    def systemctl(self) -> Path:
        return self.root / "usr/bin/systemctl"

    def module(self, name: str, *arguments: str, release: Path | None = None) -> list[str]:
        """Return the command that runs one of this package's modules on the vehicle."""
        return [
            str((release or self.current) / "run"),
            f"deploy.{name}",
            str(self.root),
            *arguments,
        ]
