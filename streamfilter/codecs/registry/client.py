"""The registry's REST API. Schemas never change, so a process asks for each one once."""

import ssl
import time
from base64 import b64encode
from functools import lru_cache
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen
from uuid import UUID

import msgspec
from msgspec import Struct

from streamfilter.base.errors import Unavailable, UserError
from streamfilter.codecs.editing import Unreadable
from streamfilter.config.settings.registry import RegistrySettings

T = TypeVar("T")
TIMEOUT = 5.0
FORGET_UNKNOWN = 1.0  # seconds for which an unknown id is not asked for again
LARGEST_REPLY = 16 << 20
NOT_FOUND = 40401, 40402, 40403  # a subject, a version, a schema
LOGIN = "Check schema_registry.username and .password, and their rights."
CURES = {
    401: LOGIN,
    403: LOGIN,
    404: "Check schema_registry.url.",
    409: "Relax the subject's compatibility, or name another in schema_registry.subject.",
}


class RegistryUnavailable(Unavailable):
    awaited = "the schema registry"

    def __init__(self, url: str, cause: str, status: int = 0, code: Any = None) -> None:
        super().__init__(f"the schema registry at {url} {cause}")
        self.status, self.code = status, code


class Reference(Struct, frozen=True):
    name: str
    subject: str
    version: int


class Registered(Struct, frozen=True, rename={"kind": "schemaType", "text": "schema"}):
    text: str
    kind: str | None = "AVRO"
    references: tuple[Reference, ...] | None = ()


class _Id(Struct):
    id: int


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        self.settings, self.url = settings, settings.url.rstrip("/")
        self._known: dict[str, Registered] = {}
        self._unknown: dict[str, float] = {}
        self._ids: dict[tuple[str, Registered], int] = {}
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca)
            if settings.certificate:
                self._tls.load_cert_chain(
                    settings.certificate, settings.key, settings.key_password or ""
                )
        except OSError:
            raise UserError(
                "schema_registry: cannot read the PEM files. Check ca, certificate, key and "
                "key_password."
            ) from None

    def schema(self, prefix: bytes) -> Registered:
        if prefix[0]:
            return self._get(f"schemas/guids/{UUID(bytes=prefix[1:])}")
        return self._get(f"schemas/ids/{int.from_bytes(prefix[1:])}")

    def referenced(self, schema: Registered) -> dict[str, Registered]:
        """All that it needs, by name, and each after those that it needs itself."""
        found: dict[str, Registered] = {}
        seen = set()

        def visit(references: Any) -> None:
            for to in references or ():
                if to not in seen:
                    seen.add(to)
                    inner = self._get(f"subjects/{quote(to.subject, '')}/versions/{to.version}")
                    visit(inner.references)
                    found[to.name] = inner

        visit(schema.references)
        return found

    def register(self, subject: str, schema: Registered) -> int:
        """It is looked up first, which needs no right to write."""
        if (subject, schema) not in self._ids:
            path, body = f"subjects/{quote(subject, '')}", msgspec.json.encode(schema)
            try:
                reply = self._ask(path, _Id, body)
            except RegistryUnavailable as error:
                if not error.status:
                    raise
                reply = self._ask(f"{path}/versions", _Id, body)
            self._ids[subject, schema] = reply.id
        return self._ids[subject, schema]

    def _get(self, path: str) -> Registered:
        if path not in self._known and time.monotonic() >= self._unknown.get(path, 0):
            try:
                self._known[path] = self._ask(f"{path}?format=serialized", Registered)
            except RegistryUnavailable as error:
                if error.status not in (400, 404):
                    raise
                if error.code not in NOT_FOUND:  # a wrong address must not make dead letters
                    self._ask("schemas/types", list[str])
                if len(self._unknown) > 1000:
                    self._unknown.clear()
                self._unknown[path] = time.monotonic() + FORGET_UNKNOWN
        if path not in self._known:
            raise Unreadable("unknown_schema", f"the schema registry has no {path}")
        return self._known[path]

    def _ask(self, path: str, kind: type[T], body: bytes | None = None) -> T:
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        request, given = Request(f"{self.url}/{path}", body, headers), self.settings
        if given.username:
            login = b64encode(f"{given.username}:{given.password}".encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {login}")
        try:
            with urlopen(request, timeout=TIMEOUT, context=self._tls) as reply:
                return msgspec.json.decode(reply.read(LARGEST_REPLY), type=kind)
        except HTTPError as reply:  # its text is not shown, as a proxy's may quote the login
            cause = f"answers {reply.code} for {path}. {CURES.get(reply.code, '')}".strip()
            raise RegistryUnavailable(self.url, cause, reply.code, _error_code(reply)) from None
        except OSError as error:
            cause = f"cannot be reached: {getattr(error, 'reason', error)}"
        except (HTTPException, ValueError):
            cause = f"does not answer as a registry does. {CURES[404]}"
        raise RegistryUnavailable(self.url, cause)


def _error_code(reply: HTTPError) -> Any:
    try:
        with reply:
            return msgspec.json.decode(reply.read(LARGEST_REPLY))["error_code"]
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return None


registry_for = lru_cache(maxsize=8)(Registry)
