"""NumPy records that are declared like dataclasses, so that compiled code has checked types."""

from typing import Annotated, ClassVar, get_args, get_origin

import numpy as np

Records = np.ndarray  # a structured array, as Python code sees it


class Record:
    """Its annotations become `dtype`. An array is written `Annotated[its type, its shape]`.

    Instances are elements of an array of that dtype: the class is never called. Fixed shapes give
    the compiler fixed strides, and a record is passed as one pointer.
    """

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        fields = [(name, _dtype(hint)) for name, hint in cls.__annotations__.items()]
        if hidden := [name for name, _ in fields if hasattr(np.record, name)]:
            raise TypeError(f"NumPy's own attributes would hide {hidden} in {cls.__name__}")
        cls.dtype = np.dtype((np.record, np.dtype(fields, align=True)))


def _dtype(hint: type) -> np.dtype:
    if get_origin(hint) is not Annotated:
        return hint.dtype if issubclass(hint, Record) else np.dtype(hint)
    array, shape = get_args(hint)
    element = get_args(array)[-1]
    return np.dtype((get_args(element)[0] if get_args(element) else _dtype(element), shape))


def copy_by_name(source: Records, target: Records) -> None:
    """Fill `target` field by field, whatever their order. Each must have the other's fields."""
    if target.dtype.names is None:
        target[...] = source.reshape(target.shape)
        return
    if odd := set(source.dtype.names or ()) ^ set(target.dtype.names):
        raise ValueError(f"the fields {sorted(odd)} are lacking or unknown")
    for name in target.dtype.names:
        copy_by_name(source[name], target[name])
