"""From a registered schema to Protobuf's own description of it."""

import binascii
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from streamfilter.base.errors import needs_extra

WELL_KNOWN = "any descriptor duration empty field_mask source_context struct timestamp wrappers"
OWN = "streamfilter_input.proto"


def load(text: str, referenced: Mapping[str, str]) -> tuple[Any, Any]:
    """The file as it can be edited and registered, and as it describes messages."""
    files = [
        FileDescriptorProto.FromString(
            import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR.serialized_pb
        )
        for name in WELL_KNOWN.split()
    ]
    pool, known = DescriptorPool(), {file.name for file in files}
    for name, each in {**referenced, OWN: text}.items():
        if name not in known:
            files.append(_parsed(each, files))
            files[-1].name = name
            known.add(name)
    for file in files:
        copy = FileDescriptorProto.FromString(file.SerializeToString())
        copy.dependency[:] = [name for name in file.dependency if name in known]  # else for options
        del copy.public_dependency[:]
        described = pool.AddSerializedFile(copy.SerializeToString())
    return files[-1], described


def _parsed(text: str, imported: Iterable[Any]) -> Any:
    with suppress(binascii.Error, DecodeError, ValueError):
        return FileDescriptorProto.FromString(b64decode(text, validate=True))
    with needs_extra("protobuf", "A schema in .proto text"):
        import_module("grpc_tools")
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / OWN).write_text(text, "utf-8")
        (folder / "in").write_bytes(FileDescriptorSet(file=imported).SerializeToString())
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=in"]
        done = subprocess.run([*command, "-oout", OWN], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(done.stderr.strip())
        return FileDescriptorSet.FromString((folder / "out").read_bytes()).file[0]
