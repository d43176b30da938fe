"""An error's advice in the words of the command line, so that it can be followed there."""

import ast
import re
import shlex
from collections.abc import Collection
from typing import Any

_LITERAL = r"""'[^']*'|"[^"]*"|\[[^\]]*\]|\{[^}]*\}|True|False|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"""
_KEYWORD = re.compile(rf"(?<![\w.(/-])(\w+)=({_LITERAL})?")


def for_the_shell(message: str, keywords: Collection[str]) -> str:
    """`keyword=value` becomes its option, and what only Python can do is left out."""

    def option(match: re.Match[str]) -> str:
        if match[1] not in keywords:
            return match[0]
        flag = match[1].replace("_", "-")
        try:
            value = ast.literal_eval(match[2] or "")
        except (SyntaxError, ValueError):
            return f"--{flag}={match[2] or ''}"
        if isinstance(value, bool):
            return f"--{flag}" if value else f"--no-{flag}"
        if isinstance(value, dict):
            pairs = (shlex.quote(f"{name}={_word(values)}") for name, values in value.items())
            return f"--{flag} {' '.join(pairs)}"
        return f"--{flag}={shlex.quote(_word(value))}"

    return _KEYWORD.sub(option, message.partition(" In Python, ")[0])


def _word(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
