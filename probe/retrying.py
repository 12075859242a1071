"""A session that tries again, says when it waits, and never waits long."""

from __future__ import annotations

import logging
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

log = logging.getLogger(__name__)

_RETRIES = 4
_BUSY = (429, 500, 502, 503, 504)
_LONGEST_WAIT = 60  # seconds. A server may ask for hours.


class _SpokenRetry(Retry):
    def increment(self, *arguments: Any, response: Any = None, **named: Any) -> Any:
        asked = self.get_retry_after(response) if response is not None else None
        retry = self.new(total=0) if asked and asked > _LONGEST_WAIT else self
        return Retry.increment(retry, *arguments, response=response, **named)

    def sleep(self, response: Any = None) -> None:
        asked = self.get_retry_after(response) if response is not None else None
        cause = (
            "The connection failed" if response is None else f"The server said {response.status}"
        )
        log.warning(
            "%s for %s. Waiting %.0f s before attempt %d of %d.",
            cause,
            self.history[-1].url,
            asked or self.get_backoff_time(),
            len(self.history) + 1,
            _RETRIES + 1,
        )
        super().sleep(response)


def session(first_pause: float) -> requests.Session:
    """The pause is doubled after each failure, unless the server names one."""
    retry = _SpokenRetry(
        _RETRIES,
        other=0,  # A TLS failure is final.
        backoff_factor=first_pause,
        status_forcelist=_BUSY,
        raise_on_status=False,
    )
    retrying = requests.Session()
    for scheme in ("http://", "https://"):
        retrying.mount(scheme, HTTPAdapter(max_retries=retry))
    return retrying
