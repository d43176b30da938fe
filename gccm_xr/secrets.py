"""Keeping tokens and keys out of errors and logs, ours and those of the libraries below us."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote_plus, unquote

_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]+")
_SECRET_OPTION = re.compile("key|secret|token|pass|credential|auth|cookie|params|headers", re.I)
_SHORTEST = 5  # shorter values, such as a version, would turn up in ordinary text
_known: set[str] = set()
_plain_record = logging.getLogRecordFactory()


def remember(url: str, options: Mapping[str, Any]) -> None:
    """From now on, hide the secrets of this URL and these fsspec options."""
    parts = re.split("[&:@]", "&".join(_URL_SECRETS.findall(url)))
    found = [*(part.lstrip("?").split("=", 1)[-1] for part in parts), *_secrets_in(options, "")]
    forms = {form for text in found for form in (text, unquote(text), quote_plus(text))}
    if new := {form for form in forms if len(form) >= _SHORTEST} - _known:
        _known.update(new)
        logging.setLogRecordFactory(_redacted_record)


def without_credentials(url: str) -> str:
    return _URL_SECRETS.sub("", url)


def redacted(text: str) -> str:
    text = without_credentials(text)
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


@contextmanager
def keeping_secrets() -> Iterator[None]:
    """For reading files that other code opened, whose errors quote their URLs whole."""
    try:
        yield
    except Exception as error:
        if "://" in str(error) and redacted(str(error)) != str(error):
            raise OSError(redacted(str(error))) from None
        raise


def _secrets_in(option: Any, name: str) -> Iterator[str]:
    if isinstance(option, Mapping):
        for key, value in option.items():
            yield from _secrets_in(value, f"{name} {key}")
    elif isinstance(option, str) and _SECRET_OPTION.search(name):
        yield from {option, option.removeprefix("Bearer ")}


def _redacted_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
    """GDAL logs the URL of a retry, and fsspec and botocore those of all requests."""
    record = _plain_record(*args, **kwargs)
    with suppress(TypeError, ValueError):  # a malformed call is for its handler to report
        text = logging.Formatter().format(record)
        if any(secret in text for secret in tuple(_known)):
            record.msg, record.args = redacted(text), ()
            record.exc_info = record.exc_text = None
    return record
