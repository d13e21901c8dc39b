"""Reads the TOML files that users write, with errors that name the file, key and remedy."""

import difflib
import math
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar
from unicodedata import normalize

import msgspec
from msgspec import inspect

from common.errors import InputError, blaming

Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Extents = tuple[Positive, Positive, Positive]

_LARGEST_FILE = 16 * 10**6  # bytes
_LARGEST_NUMBER = 1e6  # far beyond any room or vehicle, and far from overflow
_TYPE_NAMES = {
    "float": "a number",
    "int": "a whole number",
    "str": "text in quotes",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A table in a settings file."""


Kind = TypeVar("Kind", bound=Settings)


def read_settings(path: str | Path, kind: type[Kind], ignore_others: bool = False) -> Kind:
    """Read and validate a file, or only its keys that `kind` has. Errors begin with the path."""
    with blaming(path):
        try:
            if Path(path).stat().st_size > _LARGEST_FILE:
                raise InputError(f"it is over {_LARGEST_FILE // 10**6} MB; check the path")
            table = tomllib.loads(normalize("NFC", Path(path).read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise InputError(f"{error.strerror}; check the path") from None
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"not valid TOML: {error}; correct that line") from None
        except RecursionError:
            raise InputError("its brackets are nested too deeply; check the path") from None
        if not table:
            required = [
                field.encode_name for field in msgspec.structs.fields(kind) if field.required
            ]
            raise InputError(f"the file is empty; it needs {', '.join(required)}")
        if ignore_others:
            table = {key: table[key] for key in kind.__struct_encode_fields__ if key in table}
        return convert_settings(table, kind)


def convert_settings(table: dict[str, Any], kind: type[Kind]) -> Kind:
    """Validate plain data as `read_settings` validates a file."""
    _check(table, inspect.type_info(kind), "")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        problem, _, location = str(error).partition(" - at `$.")
        key = re.sub(r"\[(\d+)]", lambda index: f"[{int(index[1]) + 1}]", location.rstrip("`"))
        problem = re.sub(r"`(\w+)[^`]*`", lambda name: _TYPE_NAMES.get(name[1], name[1]), problem)
        raise InputError(f"{key}: {problem[0].lower()}{problem[1:]}") from None


def choices(word: str, valid: Iterable[str]) -> str:
    """Return the remedy for a name that is not among `valid`."""
    names = list(valid)
    close = difflib.get_close_matches(word.strip().lower(), names, n=1)
    listing = f"use one of: {', '.join(names)}"
    return f"did you mean {close[0]!r}? Otherwise {listing}" if close else listing


def _check(value: Any, kind: inspect.Type, key: str) -> None:
    """Catch what msgspec lets through or reports without a remedy. Lists count from 1."""
    match kind, value:
        case inspect.UnionType(types=(inspect.StructType(tag_field=str(tag)), *_)), dict():
            _check_tagged(value, kind, tag, key)
        case inspect.UnionType(), _:
            _check(value, kind.types[0], key)
        case inspect.StructType(), dict():
            _check_table(value, kind, f"{key}." if key else "")
        case inspect.VarTupleType(), dict():
            raise InputError(f"{key} is a single table; write [[{key}]], with double brackets")
        case inspect.VarTupleType(), list() | tuple():
            for number, item in enumerate(value, start=1):
                _check(item, kind.item_type, f"{key}[{number}]")
        case inspect.TupleType(), _:
            count = len(kind.item_types)
            if not isinstance(value, list | tuple) or len(value) != count:
                raise InputError(f"{key} is {value!r}; expected a list of {count} numbers")
            for item, item_kind in zip(value, kind.item_types, strict=True):
                _check(item, item_kind, key)
        case inspect.LiteralType(), _ if value not in kind.values:
            raise InputError(f"{key} is {value!r}; {choices(str(value), map(str, kind.values))}")
        case inspect.FloatType(), int() | float():
            _check_number(value, kind, key)


def _check_table(table: dict[str, Any], kind: inspect.StructType, prefix: str) -> None:
    fields = {field.encode_name: field for field in kind.fields}
    for name, field in fields.items():
        if name in table:
            _check(table[name], field.type, prefix + name)
    for name in table:
        if name not in fields:
            raise InputError(f"unknown key {prefix + name!r}; {choices(name, fields)}")
    for name, field in fields.items():
        if field.required and name not in table:
            raise InputError(f"{prefix}{name} is missing; add it")


def _check_tagged(table: dict[str, Any], union: inspect.UnionType, tag: str, key: str) -> None:
    kinds = {kind.tag: kind for kind in union.types if isinstance(kind, inspect.StructType)}
    name = table.get(tag)
    if not isinstance(name, str) or name not in kinds:
        problem = "is missing" if name is None else f"is {name!r}"
        raise InputError(f"{key}.{tag} {problem}; {choices(str(name), map(str, kinds))}")
    _check({field: value for field, value in table.items() if field != tag}, kinds[name], key)


def _check_number(value: float, kind: inspect.FloatType, key: str) -> None:
    if not abs(value) <= _LARGEST_NUMBER:
        expected = "an ordinary finite number, in SI units"
    elif kind.gt is not None and value <= kind.gt:
        expected = f"above {kind.gt:g}"
    elif kind.ge is not None and value < kind.ge:
        expected = f"at least {kind.ge:g}"
    elif value > (math.inf if kind.le is None else kind.le):
        expected = f"at most {kind.le:g}"
    else:
        return
    raise InputError(f"{key} has the value {value}; expected {expected}")
