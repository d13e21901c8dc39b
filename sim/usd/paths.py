"""Where each link lies in a stage."""

from sim.usd.text import Target

FLOOR_PATH = Target("/World/floor")


def path_of(environment: int, link: str) -> Target:
    return Target(f"/World/env{environment}/{link}")


def link_at(path: str) -> tuple[int, str]:
    """Return the environment and the link to which a prim belongs."""
    environment, link = path.split("/")[2:4]
    return int(environment.removeprefix("env")), link
