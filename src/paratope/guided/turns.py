"""The tables that a guided search asks the plain one about, and each one's share of the work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from paratope.formula.expression import UNBOUNDED, operators
from paratope.guided.hole_tables import IDENTITY, POWER_LINKS, Link, link_within
from paratope.guided.scoring import GuidedScorer
from paratope.stats.deviance import Logistic, Poisson

ROWS_OF_A_LEVEL = 5  # Fewer show no form.
_TURNS = 8  # at an effort of 1
_TRIAL_SHARE = 0.4  # of a turn, for one that only tries another noise


@dataclass(frozen=True)
class Turn:
    """What one table is made for."""

    hole: str
    link: Link = IDENTITY
    is_one_level: bool = False
    visit: int = 0  # how many turns the hole has had
    is_first: bool = True  # of its kind
    share: float = 1.0  # of the search's work

    @property
    def is_trial(self) -> bool:
        """Whether it breeds under proportional noise, and solves each row for the hole's value."""
        return self.visit == 1


def links_of(scorer: GuidedScorer) -> list[Link]:
    """A function that keeps the formula within its range, if it has one; and none."""
    job = scorer.job
    if not job.has_template and "exp" in job.task.settings.operators:
        if job.shapes and job.shapes.limits != UNBOUNDED:
            return [link_within(*job.shapes.limits), IDENTITY]
        if isinstance(scorer.noise, Poisson):
            return [link_within(0.0, np.inf), IDENTITY]
    return [IDENTITY]


def planned_turns(scorer: GuidedScorer, holes: Sequence[str], effort: float) -> list[Turn]:
    """The holes take turns, and each goes through the kinds of table."""
    job, rows = scorer.job, [np.bincount(v.of_row).max() for v in scorer.fitter.levels.values()]
    is_rich = max(rows, default=0) >= ROWS_OF_A_LEVEL and not isinstance(scorer.noise, Logistic)
    kinds = [(link, one) for link in links_of(scorer) for one in (True, False)[not is_rich :]]
    usual = min(round(_TURNS * math.sqrt(effort)), 200) // len(holes)
    visits = max(usual, len(kinds), 1 + (len(holes) > 1))
    if job.has_template and visits > 2:
        allowed = {*job.task.settings.operators}
        powers = [(link, False) for link in POWER_LINKS if operators(link.formula) <= allowed]
        kinds, visits = [*(2 * kinds)[:2], *powers, *kinds], visits + 2
    plan = [
        Turn(hole, *kind, visit, kinds.index(kind) == visit)
        for visit, kind in enumerate(islice(cycle(kinds), visits))
        for hole in holes
    ]
    is_short = job.has_template and visits > 2
    shares = np.array([_TRIAL_SHARE if each.is_trial and is_short else 1.0 for each in plan])
    return [
        replace(t, share=s) for t, s in zip(plan, (shares / shares.sum()).tolist(), strict=True)
    ]
