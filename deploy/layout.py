"""Where things are on the vehicle. The installer uses it before anything else is installed."""

from dataclasses import dataclass
from pathlib import Path

UNIT, USER = "osprey.service", "osprey"


class DeployError(RuntimeError):
    """The work failed. The message is one line: the cause, and the remedy."""


@dataclass(frozen=True)
class Layout:
    root: Path = Path("/")

    @property
    def is_system(self) -> bool:
        """Under any other root, no user is made and nothing needs privileges."""
        return self.root == Path("/")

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

    def module(self, name: str, *arguments: str, release: Path | None = None) -> list[str]:
        """Return the command that runs one of this package's modules on the vehicle."""
        python = (release or self.current) / "bin/python"
        return [str(python), "-P", "-m", f"deploy.{name}", str(self.root), *arguments]
