"""Words of a command line as Python values, and Python's keywords as words."""

import ast
import json
import re
import shlex
from collections.abc import Collection
from contextlib import suppress
from typing import Any

_ASSIGNMENT = re.compile(r"(.+?)=([^=,]+)(?:,\s*|$)")
_LITERAL = r"""'[^']*'|"[^"]*"|\[[^\]]*\]|\{[^}]*\}|True|False|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"""
_KEYWORD = re.compile(rf"(?<![\w.(/-])(\w+)=({_LITERAL})?")


def number(word: str) -> int | float | str:
    """A number if it is one, or else the word, such as "auto"."""
    for kind in int, float:
        with suppress(ValueError):
            return kind(word)
    return word


def switch(word: str) -> bool | str:
    return {"true": True, "false": False}.get(word.lower(), word)


def separator(word: str) -> str:
    return "\t" if word in ("tab", r"\t") else word


def items(words: list[str]) -> list[str]:
    """A list that was separated by spaces, commas or both."""
    return [item.strip() for word in words for item in word.split(",") if item.strip()]


def numbers(words: list[str]) -> Any:
    """One number, or a list of several."""
    values = [number(item) for item in items(words)]
    return values[0] if len(values) == 1 else values


def floats(words: list[str]) -> list[float]:
    if any(isinstance(number(item), str) for item in items(words)):  # perhaps a URL, so not shown
        raise ValueError("give only numbers here, and name the files before any option")
    return [float(item) for item in items(words)]


def fills(words: list[str]) -> Any:
    """Values for all variables, and NAME=VALUE,VALUE for some."""
    by_name: dict[str, list[float]] = {}
    for name, _, values in (word.rpartition("=") for word in words):
        by_name.setdefault(name or "*", []).extend(floats([values]))
    return by_name["*"] if list(by_name) == ["*"] else by_name


def sizes(words: list[str]) -> list[Any]:
    """Numbers, and ROWSxCOLS as pairs."""
    found: list[Any] = []
    for item in items(words):
        sides = re.fullmatch(r"(\d+)[xX](\d+)", item)
        found.append((int(sides[1]), int(sides[2])) if sides else number(item))
    return found


def by_variable(words: list[str]) -> Any:
    """One value for all variables, or NAME=VALUE for each."""
    if not any("=" in word for word in words):
        return numbers(words)
    if stray := [word for word in words if _ASSIGNMENT.sub("", word)]:
        raise ValueError(f"give one value, or only NAME=VALUE pairs, not {stray[0]!r}")
    return {name: number(value) for word in words for name, value in _ASSIGNMENT.findall(word)}


def storage_options(words: list[str]) -> dict[str, Any]:
    """KEY=VALUE pairs and JSON objects. They hold secrets, so no error repeats them."""
    options: dict[str, Any] = {}
    for position, word in enumerate(words, 1):
        if word.lstrip().startswith("{"):
            options |= json.loads(word)
        elif pair := re.fullmatch(r"(\w+)=(.*)", word, re.DOTALL):
            options[pair[1]] = switch(pair[2])
        else:
            raise ValueError(f"word {position} is neither KEY=VALUE nor a JSON object")
    return options


# By the form of an option's value, what reads its one word or its list of words.
OF_ONE: dict[str, Any] = {"N": number, "INTEGER": int, "SECONDS": float, "CHAR": separator}
OF_MANY: dict[str, Any] = {
    "[NAME=]N": by_variable,
    "[NAME=]VALUE ...": fills,
    "KEY=VALUE ...": storage_options,
    "SIZE ...": sizes,
    "VALUE ...": floats,
    "N ...": numbers,
    "WORD ...": numbers,
    "SWITCH ...": lambda words: list(map(switch, items(words))),
    "NAME ...": list,
    "TEXT ...": items,
}


def for_the_shell(message: str, keywords: Collection[str]) -> str:
    """Advice with each `keyword=value` as its option, and without what only Python can do."""

    def option(match: re.Match[str]) -> str:
        if match[1] not in keywords:
            return match[0]
        flag = match[1].replace("_", "-")
        try:
            value = ast.literal_eval(match[2] or "")
        except SyntaxError, ValueError:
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
