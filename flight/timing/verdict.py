"""Holds a timing against what flight needs, and puts it into words."""

from flight.client import Message

MAX_TICK_US = 400  # at the 99th percentile
MAX_PSS_MB = 700

_BAR = 40  # characters


def shortfalls(timing: Message) -> list[str]:
    needs = {
        f"the bench flight was cut short: {timing['interrupted']}": timing["interrupted"],
        "deadlines were missed": timing["missed"],
        f"the tick takes over {MAX_TICK_US} us at p99": timing["tick_us"]["p99"] > MAX_TICK_US,
        "planning is over its budget at p99": timing["planning_ms"]["p99"] > timing["budget_ms"],
        f"the service takes over {MAX_PSS_MB} MB": timing["pss_mb"]["total"] > MAX_PSS_MB,
    }
    return [text for text, falls_short in needs.items() if falls_short]


def timing_text(timing: Message) -> str:
    def figures(name: str, digits: int = 0) -> str:
        return ", ".join(f"{key} {value:.{digits}f}" for key, value in timing[name].items())

    most = max(row["ticks"] for row in timing["histogram"])
    granted = [name.replace("_", " ") for name, given in timing["real_time"].items() if given]
    return "\n".join(
        [
            f"{timing['ticks']} ticks, {timing['missed']} missed",
            f"real time       {' and '.join(granted) or 'not permitted'}",
            f"tick, us        {figures('tick_us')}",
            f"with log, us    {figures('busy_us')}",
            f"woke late, us   {figures('wake_late_us')}",
            *(
                f"  from {row['from_us']:>4} us {row['ticks']:>7} "
                + "#" * -(-_BAR * row["ticks"] // most)
                for row in timing["histogram"]
            ),
            f"planning, ms    {figures('planning_ms', 1)}; {timing['over_budget']} of "
            f"{timing['plans']} over the budget of {timing['budget_ms']:g}",
            f"PSS, MB         {figures('pss_mb')}",
            f"its growth, MB  {figures('pss_growth_mb', 1)}",
        ]
    )
