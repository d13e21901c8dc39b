"""The table in which a user corrects the labels of flown grasps, or excludes them."""

import csv
import io
import re
from pathlib import Path

from common.cli import say
from common.errors import InputError, blaming
from common.rewriting import replace_text
from common.settings import choices
from training.flights import EXCLUDE, STAGES_OF, Grasp, Key

_COLUMNS = ("log", "grasp", "outcome", "label")
_NEEDED = ("log", "grasp", "label")
_LABELS = (*STAGES_OF, EXCLUDE)
_DELIMITERS = ",;\t"  # a spreadsheet's depends on its language


class LabelTable:
    def __init__(self, path: Path, may_be_new: bool = False) -> None:
        self.path, self.labels = path, dict[Key, str]()
        is_new = may_be_new and not (path.exists() and path.stat().st_size)
        with blaming(path):
            try:
                self._text = ",".join(_COLUMNS) if is_new else path.read_text(encoding="utf-8-sig")
                self._parse()
            except (UnicodeDecodeError, csv.Error):
                raise InputError("cannot be read as a table; save it as CSV in UTF-8") from None

    def correct(self, grasps: list[Grasp]) -> list[Grasp]:
        """Return the grasps with the table's labels. It may also have rows for other logs."""
        keys = {grasp.key for grasp in grasps}
        for log, number in (unused := sorted(self.labels.keys() - keys)):
            if any(name == log for name, _ in keys):
                raise InputError(f"{self.path}: {log} has no grasp {number}; correct that row")
        if unused:
            say(f"{len(unused)} of its rows are for logs not given, such as {unused[0][0]}")
        return [grasp._replace(label=self.labels.get(grasp.key, grasp.label)) for grasp in grasps]

    def extend(self, grasps: list[Grasp]) -> int:
        """Append a row for each grasp that has none, and return how many."""
        new, rows = [grasp for grasp in grasps if grasp.key not in self.labels], io.StringIO()
        writer = csv.writer(rows, delimiter=self._delimiter, lineterminator="\n")
        for grasp in new:
            cells = dict(zip(_COLUMNS, (*grasp.key, grasp.outcome, grasp.label), strict=True))
            writer.writerow(cells.get(column, "") for column in self._header)
        if new:
            replace_text(self.path, self._text.removesuffix("\n") + "\n" + rows.getvalue())
        return len(new)

    def _parse(self) -> None:
        for self._delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(self._text), delimiter=self._delimiter)
            rows = ([cell.strip() for cell in row] for row in reader)
            for row in rows:
                self._header = [cell.lower() for cell in row]
                if set(_NEEDED) <= set(self._header):
                    for row in filter(any, rows):
                        with blaming(f"line {reader.line_num}"):
                            self._take(dict(zip(self._header, row, strict=False)))
                    return
        raise InputError(f"no row names the columns {', '.join(_NEEDED)}; restore the header")

    def _take(self, row: dict[str, str]) -> None:
        log, grasp, label = (row.get(column, "") for column in _NEEDED)
        if (label := label.lower()) not in _LABELS:
            raise InputError(f"label is {label!r}; {choices(label, _LABELS)}")
        if not (number := re.fullmatch(r"([0-9]{1,9})([.,]0+)?", grasp)):
            raise InputError(f"grasp is {grasp!r}; expected its number in the log")
        if not log:
            raise InputError("log is empty; expected the name of a log")
        if (earlier := self.labels.setdefault((log, int(number[1])), label)) != label:
            raise InputError(f"this grasp is also labelled {earlier!r} above; delete one row")
