"""Settings of the schema registry."""

import re
from collections.abc import Iterator

from streamfilter.config.settings.section import Section

URL = re.compile(r"https?://[\w.:\[\]-]+(/[!$-.0-9:;=A-~]*)*", re.ASCII)  # with no login or query


class RegistrySettings(Section, frozen=True):
    url: str
    username: str | None = None
    password: str | None = None  # write ${VARIABLE} to take it from the environment
    ca: str | None = None  # PEM file of the registry's authority; else the system's
    certificate: str | None = None  # PEM file, for mutual TLS
    key: str | None = None  # PEM file of the certificate's private key
    key_password: str | None = None  # where the key is encrypted
    subject: str | None = None  # for the output's schemas; <kafka.output>-value

    def problems(self) -> Iterator[tuple[str, str]]:
        if not URL.fullmatch(self.url):
            yield "url", "write it like https://registry:8081, with any login in keys of its own."
        for one, other in (("username", "password"), ("certificate", "key")):
            if bool(getattr(self, one)) != bool(getattr(self, other)):
                yield one, f"{one} and {other} go together. Give both, or neither."
