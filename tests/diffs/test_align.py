"""Aligning two texts, short and long."""

import random

import pytest

from patchkit.diffs.align import edits_between, matching_lines
from patchkit.diffs.lines import Edit, splice


@pytest.mark.parametrize("size", [0, 1, 40, 3000])
@pytest.mark.parametrize("kinds", [2, 50, 10**9])
def test_edits_give_the_new_text_and_touch_little(size, kinds):
    rng = random.Random(f"{size} {kinds}")
    for _ in range(10):
        old = [f"{rng.randrange(kinds)}\n" for _ in range(size)]
        new = list(old)
        for _ in range(5):
            at = rng.randrange(len(new) + 1)
            new[at : at + rng.randrange(3)] = [f"{rng.randrange(kinds)}\n" for _ in range(rng.randrange(3))]
        edits = edits_between(old, new)
        assert splice(old, edits) == new
        assert sum(edit.end - edit.start for edit in edits) <= 12
        pairs = list(matching_lines(old, new))
        assert all(old[i] == new[j] for i, j in pairs)
        assert all(list(rows) == sorted(set(rows)) for rows in zip(*pairs, strict=True))


def test_of_two_blocks_that_swap_places_the_smaller_one_moves():
    small, large = ([f"{name} {at}\n" for at in range(size)] for name, size in (("small", 200), ("large", 900)))
    assert edits_between(small + large, large + small) == [Edit(0, 200, []), Edit(1100, 1100, small)]
