"""Fixed-layout records: the cheapest named state that Python and kernels can share."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, ClassVar, Protocol, Self, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Row_co = TypeVar("Row_co", covariant=True)


class Table(Protocol[Row_co]):
    """A one-dimensional array of records."""

    def __getitem__(self, index: int) -> Row_co: ...
    def __setitem__(self, index: int, row: Any) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Row_co]: ...
    def copy(self) -> Self: ...


class Record:
    """Declares a NumPy record through annotations; kernels receive it by pointer.

    A field is a float, int, bool, another record, or `Annotated[Array, *shape]` of floats.
    """

    dtype: ClassVar[np.dtype[Any]]
    scalar: ClassVar[type[Any]]

    def __init_subclass__(cls) -> None:
        fields = [(name, _field_type(hint)) for name, hint in cls.__annotations__.items()]
        if hidden := [name for name, _ in fields if hasattr(np.record, name)]:
            raise TypeError(f"NumPy's own attributes would hide {cls.__name__}'s {hidden}")
        # NumPy's own attribute lookup takes microseconds, a fifth of the time to plan.
        cls.scalar = type(
            "scalar",
            (np.record,),
            {
                "__module__": cls.__module__,
                "__qualname__": f"{cls.__qualname__}.scalar",
                "__getattribute__": np.void.__getattribute__,
                "__getitem__": np.void.__getitem__,
                "__setattr__": np.void.__setitem__,
                "__copy__": lambda record: _from_bytes(record.tobytes(), cls.dtype)[0],
                **{name: property(itemgetter(name)) for name, _ in fields},
            },
        )
        cls.dtype = np.dtype((cls.scalar, np.dtype(fields, align=True)))

    @classmethod
    def new(cls, **fields: Any) -> Self:
        """Return a record holding `fields`, and zero elsewhere."""
        record = _from_bytes(bytes(cls.dtype.itemsize), cls.dtype)[0]
        for name, value in fields.items():
            record[name] = value
        return record

    @classmethod
    def table(cls, rows: "int | list[Self]") -> Table[Self]:
        """Return an array of the given records, or of that many zeroed ones."""
        records: Any = rows
        if isinstance(rows, int):
            records = np.zeros(rows, cls.dtype)
            return records
        return _from_bytes(b"".join([record.tobytes() for record in records]), cls.dtype)


def copied(table: Table[Row_co]) -> Table[Row_co]:
    array: Any = table
    return _from_bytes(array.tobytes(), array.dtype)


def _from_bytes(data: bytes, dtype: np.dtype[Any]) -> Any:
    """NumPy copies records a field at a time, which is several times slower."""
    return np.frombuffer(bytearray(data), dtype)


def _field_type(hint: Any) -> Any:
    if shape := get_args(hint)[1:]:
        return np.float64, shape
    return hint.dtype if issubclass(hint, Record) else hint
