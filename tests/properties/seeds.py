"""Which seeds to try. PROPERTY_EXAMPLES asks for a longer run, and PROPERTY_SEED for another first seed."""

import os

import pytest

BATCH = 25


def batches(default_examples, examples_per_seed=1):
    """Parametrizes a test by `seeds`, in ranges that pytest-xdist can spread over cores."""
    first = int(os.environ.get("PROPERTY_SEED", 0))
    end = first + -(-int(os.environ.get("PROPERTY_EXAMPLES", default_examples)) // examples_per_seed)
    ranges = [range(start, min(start + BATCH, end)) for start in range(first, end, BATCH)]
    return pytest.mark.parametrize("seeds", ranges, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
