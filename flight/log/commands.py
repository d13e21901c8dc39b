"""`flight replay` and `flight report`. Each imports what it needs when it runs."""

from pathlib import Path

from common.cli import FAILED, JsonOption, print_json, say
from common.outputs import check_output


def replay(log: Path, /, *, json: JsonOption = False) -> int:
    """Rerun the tick on a flight's log, and check that it gives the commands that were sent.

    Args:
        log: An .mcap file that the service wrote.
    """
    from flight.log.reader import read_parts
    from flight.log.replay import Replayer

    replayer = Replayer()
    for flight in read_parts(log):
        replayer.take(flight)
    result = replayer.result(flight)
    if not flight.finished:
        say("The log was cut off or damaged; replaying what there is.")
    if not result.same_layout:
        say(f"Osprey {flight.versions.get('osprey')} wrote other fields; missing ones are zero.")
    if json:
        missing = {"missing_ticks": flight.missing_ticks}
        print_json({"reproduced": result.reproduced, **result._asdict(), **missing})
    else:
        largest = ", ".join(f"{name} {size:.2g}" for name, size in result.differences.items())
        verdict = (
            "reproduced" if result.reproduced else f"differ from {result.first_difference:.3f} s"
        )
        print(f"{result.ticks} commands {verdict}; largest differences: {largest}")
    return 0 if result.reproduced else FAILED


def report(
    log: Path,
    /,
    *,
    out: Path | None = None,
    ulog: Path | None = None,
    csv: Path | None = None,
    json: JsonOption = False,
) -> None:
    """Draw a flight's log as one HTML page.

    Args:
        log: An .mcap file that the service wrote.
        out: The page. By default it goes in the current folder, named after the log.
        ulog: PX4's log of the same flight, to show on the same clock.
        csv: Also write the grasp attempts to this file, one row each.
    """
    from flight.log.attempts import attempts, write_csv
    from flight.log.report import write_report
    from flight.log.thinning import read_thinned
    from flight.log.ulog import AlignedULog

    out = out or Path(f"{log.stem}.html")
    check_output("--out", out, ".html")
    if csv:
        check_output("--csv", csv, ".csv")
    flight = read_thinned(log)
    write_report(flight, out, AlignedULog(ulog, flight) if ulog else None)
    rows = attempts(flight)
    if csv:
        write_csv(rows, csv)
    say(f"Wrote {out}{f' and {csv}' if csv else ''}")
    if json:
        print_json({"report": str(out), "finished": flight.finished, "attempts": rows})
