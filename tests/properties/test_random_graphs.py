"""Random lists of transforms on random valid graphs.

A longer run: PROPERTY_EXAMPLES=20000 tools/test tests/properties/test_random_graphs.py
One graph again: PROPERTY_SEED=123 PROPERTY_EXAMPLES=1 tools/test tests/properties/test_random_graphs.py
"""

import random

from properties import checks, generator
from properties.seeds import batches

LISTS_PER_GRAPH = 5


def failures(seed):
    checker, choose = checks.Checker(generator.example(seed)), random.Random(f"transforms {seed}")
    for _ in range(LISTS_PER_GRAPH):
        if checker.failure(transforms := checks.transform_list(choose)):
            transforms = checker.shrink(transforms)
            yield f"seed {seed}, transforms '{' '.join(transforms)}': {checker.failure(transforms)}"


@batches(500, LISTS_PER_GRAPH)
def test_transforms_keep_listed_tensors_and_their_values(seeds):
    found = [failure for seed in seeds for failure in failures(seed)]
    assert not found, "\n".join(found)


def test_a_wrong_transform_is_found_and_singled_out():
    wrong = "rename_op(old_op_name=AddV2, new_op_name=Sub)"
    transforms = ["remove_device", wrong, "sort_by_execution_order"]
    checkers = (checks.Checker(generator.example(seed)) for seed in range(50))
    checker = next(each for each in checkers if isinstance(each.failure(transforms), AssertionError))
    assert checker.shrink(transforms) == [wrong]
