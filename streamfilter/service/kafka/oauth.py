"""Tokens for SASL OAUTHBEARER: from an OIDC provider, or signed for Amazon MSK."""

import base64
import ssl
import threading
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import msgspec

from streamfilter.config.settings.service import SecuritySettings
from streamfilter.service.interfaces import Unavailable
from streamfilter.service.kafka.client import QUERY_TIMEOUT, Refused


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 300  # seconds


class Tokens:
    """One token for all of a process's connections, renewed halfway through its life."""

    def __init__(self, security: SecuritySettings) -> None:
        self._security = security
        self._lock = threading.Lock()
        self._token, self._renew_at = ("", 0.0), 0.0

    def current(self) -> tuple[str, float]:
        """The token, and the Unix time at which it expires."""
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    self._token = (_sign if self._security.aws_region else _request)(self._security)
                except Unavailable:
                    if now >= self._token[1]:
                        raise
                self._renew_at = (now + self._token[1]) / 2
            return self._token


def _request(security: SecuritySettings) -> tuple[str, float]:
    """The client credentials grant of RFC 6749, section 4.4."""
    form = {"grant_type": "client_credentials"}
    form |= {"scope": security.scope} if security.scope else {}
    request = Request(str(security.token_url), urlencode(form).encode())
    login = f"{quote_plus(str(security.client_id))}:{quote_plus(str(security.client_secret))}"
    basic = f"Basic {base64.b64encode(login.encode()).decode()}"
    request.add_unredirected_header("Authorization", basic)
    tls = ssl.create_default_context()
    if security.ca:
        tls.load_verify_locations(security.ca)
    try:
        with urlopen(request, timeout=QUERY_TIMEOUT, context=tls) as reply:
            grant = msgspec.json.decode(reply.read(), type=_Grant, strict=False)
    except (OSError, HTTPException, msgspec.MsgspecError) as error:
        cause = f"kafka.security.token_url gave no token ({error})"
        if isinstance(error, HTTPError):
            permanent = error.code < 500 and error.code not in (408, 429)
        else:
            permanent = isinstance(error, msgspec.MsgspecError) or "CERTIFICATE" in cause
        if permanent:
            raise Refused(f"{cause}. Check it, .client_id, .client_secret and .scope.") from None
        raise Unavailable(cause) from None
    return grant.access_token, time.time() + grant.expires_in


def _sign(security: SecuritySettings) -> tuple[str, float]:
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        token, expiry_ms = MSKAuthTokenProvider.generate_auth_token(security.aws_region)
    except (BotoCoreError, ClientError, AttributeError) as error:  # the last: no credentials at all
        cause = "none were found" if isinstance(error, AttributeError) else error
        raise Refused(
            f"kafka.security.aws_region: no usable AWS credentials ({cause}). "
            "Give the process an IAM role, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
    return token, expiry_ms / 1000
