"""The `flight` command. Each subcommand imports what it needs, so that `hold` starts at once."""

from common.cli import new_app, run

app = new_app("flight", "Run the onboard service, and fly with it.")


def main() -> int:
    return run(app)
