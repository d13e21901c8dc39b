"""Fixed-layout records: the cheapest named state that Python and kernels can share."""

import math
import struct
from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Row_co = TypeVar("Row_co", covariant=True)

_NUMBERS = {"f": (float, int), "i": (int,), "b": (bool,)}  # by NumPy's kind


class _Slot(NamedTuple):
    offset: int
    layout: struct.Struct
    numbers: tuple[type, ...]  # that it takes with no conversion; none for an array or a record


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
    _slots: ClassVar[dict[str, _Slot]]
    _whole: ClassVar[struct.Struct]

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
                # Kernels reach a record through this. NumPy's would spell out every field's format.
                "data": property(partial(np.frombuffer, dtype=np.uint8)),
                **{name: property(itemgetter(name)) for name, _ in fields},
            },
        )
        cls.dtype = np.dtype((cls.scalar, np.dtype(fields, align=True)))
        cls._whole = struct.Struct(_format(cls.dtype))
        cls._slots = {
            name: _Slot(offset, struct.Struct(_format(kind)), _NUMBERS.get(kind.kind, ()))
            for name, (kind, offset, *_) in (cls.dtype.fields or {}).items()
        }

    @classmethod
    def new(cls, **fields: Any) -> Self:
        """Return a record holding `fields`, and zero elsewhere."""
        return cls._written(bytearray(cls.dtype.itemsize), fields)

    @classmethod
    def like(cls, record: Self, **fields: Any) -> Self:
        """Return a copy of a record, with these fields changed."""
        original: Any = record
        return cls._written(bytearray(original.tobytes()), fields)

    @classmethod
    def _written(cls, data: bytearray, fields: dict[str, Any]) -> Self:
        """Plain numbers go in through `struct`, which is quicker than NumPy."""
        record = np.frombuffer(data, cls.dtype)[0]
        for name, value in fields.items():
            offset, layout, numbers = cls._slots[name]
            if type(value) in numbers:
                layout.pack_into(data, offset, value)
            elif type(value) is tuple and 8 * len(value) == layout.size:
                layout.pack_into(data, offset, *value)
            else:
                record[name] = value
        return record

    @classmethod
    def packed(cls, rows: Iterable[tuple[float, ...]]) -> Table[Self]:
        """Return a table from rows that list every number of a record, in order."""
        assert cls._whole.size == cls.dtype.itemsize, "`struct` would pad this record otherwise"
        return _from_bytes(b"".join([cls._whole.pack(*row) for row in rows]), cls.dtype)

    @classmethod
    def table(cls, rows: "int | list[Self]") -> Table[Self]:
        """Return an array of the given records, or of that many zeroed ones."""
        records: Any = rows
        if isinstance(rows, int):
            records = np.zeros(rows, cls.dtype)
            return records
        assert cls._whole.size == cls.dtype.itemsize, "`struct` would pad this record otherwise"
        return _from_bytes(b"".join([record.tobytes() for record in records]), cls.dtype)


def copied(table: Table[Row_co]) -> Table[Row_co]:
    array: Any = table
    return _from_bytes(array.tobytes(), array.dtype)


def appended(table: Table[Row_co], record: Any) -> Table[Row_co]:
    array: Any = table
    return _from_bytes(array.tobytes() + record.tobytes(), array.dtype)


def _from_bytes(data: bytes, dtype: np.dtype[Any]) -> Any:
    """NumPy copies records a field at a time, which is several times slower."""
    return np.frombuffer(bytearray(data), dtype)


def _format(dtype: np.dtype[Any]) -> str:
    """Return the `struct` format of a field."""
    if dtype.names:
        return f"0d{''.join(_format(dtype[name]) for name in dtype.names)}0d"
    return f"{math.prod(dtype.shape)}{dtype.base.char}"


def _field_type(hint: Any) -> Any:
    if shape := get_args(hint)[1:]:
        return np.float64, shape
    return hint.dtype if issubclass(hint, Record) else hint
