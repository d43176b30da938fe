from collections import Counter
from functools import wraps

import dask
import pytest


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` watches a function, and gives the counts of all that are watched."""
    counts = Counter()

    def watch(owner, name):
        function = getattr(owner, name)

        @wraps(function)
        def counted(*args, **kwargs):
            counts[name] += 1
            return function(*args, **kwargs)

        monkeypatch.setattr(owner, name, counted)
        return counts

    with dask.config.set(scheduler="sync"):
        yield watch
