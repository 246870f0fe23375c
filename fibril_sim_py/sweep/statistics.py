"""Tests paired results for a change, with no assumption about how they are distributed."""

import itertools
import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

MAX_EXACT_PAIRS = 300


def sign_test(differences: Sequence[float]) -> float:
    """Give the chance of at least so many negative differences, if either sign were as likely.

    Zeros are left out. On passes and failures, this is McNemar's exact test.
    """
    count = sum(difference != 0 for difference in differences)
    negatives = sum(difference < 0 for difference in differences)
    log_terms = (
        math.lgamma(count + 1)
        - math.lgamma(k + 1)
        - math.lgamma(count - k + 1)
        - count * math.log(2)
        for k in range(negatives, count + 1)
    )
    return min(1.0, math.fsum(map(math.exp, log_terms)))


def signed_rank_test(differences: Sequence[float]) -> float:
    """Give the chance of differences that are at least so negative, by Wilcoxon's signed ranks.

    Zeros are left out, and ties share their rank. Beyond `MAX_EXACT_PAIRS`, the sum of the ranks is
    taken to be normal.
    """
    ranks: list[int] = []  # They are doubled, so that a shared rank is whole.
    positive_sum = 0
    for _, group in itertools.groupby(sorted(filter(None, differences), key=abs), key=abs):
        tied = list(group)
        rank = 2 * len(ranks) + len(tied) + 1
        ranks += [rank] * len(tied)
        positive_sum += rank * sum(difference > 0 for difference in tied)
    if len(ranks) > MAX_EXACT_PAIRS:
        return NormalDist(sum(ranks) / 2, math.hypot(*ranks) / 2).cdf(positive_sum)
    chances = np.zeros(sum(ranks) + 1)  # This has the chance of each sum.
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    return min(1.0, float(chances[: positive_sum + 1].sum()))
