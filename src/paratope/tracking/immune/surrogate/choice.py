"""From the fits to the next centre, and to the next probe around it."""

import math
from typing import NamedTuple

import numpy as np

from paratope.tracking.immune import walls
from paratope.tracking.immune.cube import newton_step
from paratope.tracking.immune.surrogate.fits import Fits
from paratope.tracking.immune.surrogate.safety import MARGIN, Outlook, Safety

SHARES = np.array([1.0, 0.6, 0.3, 0.1])[:, None]  # Of the Newton step, tried as the centre.
CANDIDATES, NEAREST = 48, 0.03  # Probes to choose from, and their least share of the radius.
RIVALS, PER_TEXT = 3, 8  # Other texts of a choice, and the probes to choose from with each.
RIVAL_RADIUS = 0.15  # The least within which those lie.
DISTANT_DEVIATIONS = 0.03, 0.2  # Of the distant candidates, around the better readings.
LOCAL_PREFERENCE = 4.0  # A local probe also sharpens the answer, which its improvement leaves out.
FLATTEST = 1e-8  # Of the steepest curvature.
MAX_COUPLED = 30  # With more variables, their interactions are left out of the Newton step.
RESPONSE = 6.0  # Standard deviations, by which two points surely differ.
# A probe is forgiven this share of what its wider margin costs, so as to explore along a limit.
FORGIVEN = 0.7
UNREAD = 2.0  # Times its noise: an unsafe centre that is more in doubt is first read itself.
RISK_ALLOWED = 0.5  # Times its noise: how much further a probe may go than an unsafe centre is.


class Choice(NamedTuple):
    centre: np.ndarray
    level: float  # The loss expected there,
    gain: float  # and by how much it beats the last centre.
    shape: np.ndarray  # It takes a round cloud to one that follows the valley.
    responds: bool  # Whether the points weighed surely differ.


def principal_curvatures(fits: Fits, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their sizes and axes, in the scale of the loss's process."""
    assert fits.loss is not None
    hessian = fits.loss.hessian(fits.inputs_at(centre[None])[0], centre.size)
    if centre.size > MAX_COUPLED:
        return np.abs(hessian.diagonal()) + 1e-12, np.eye(centre.size)
    curvatures, axes = np.linalg.eigh(hessian)
    return np.abs(curvatures) + FLATTEST * np.abs(curvatures).max() + 1e-12, axes


def next_centre(
    fits: Fits, centre: np.ndarray, radius: float, caution: float, others: np.ndarray
) -> Choice:
    """The safe point that is best by `caution` deviations, or else the least unsafe.

    It is the present centre, one of the `others`, or on a Newton step from the centre.
    """
    assert fits.loss is not None
    shared, safety, wall = fits.shared, Safety.around(fits, centre), _wall(fits, centre)
    gradient = fits.loss.gradient(fits.inputs_at(centre[None])[0], centre.size)
    curvatures, axes = principal_curvatures(fits, centre)
    root = axes / np.sqrt(np.maximum(curvatures, np.abs(gradient @ axes) / radius))
    excess, bounds = safety.outlook(centre[None]).excesses()[0], shared.trust_region.bounds
    normals, room = shared.cube.limits_at(centre)
    limits = [(normals, room), (safety.jacobian, -excess)]
    limits += [
        (np.eye(centre.size), bounds[1] - centre),
        (-np.eye(centre.size), centre - bounds[0]),
    ]
    limits += [(wall.normal[None], np.array([wall.level]))] if wall else []
    step = newton_step(gradient, root, *map(np.concatenate, zip(*limits, strict=True)))
    if step is None:  # No step is safe, so take one toward safety.
        step = -np.maximum(excess, 0.0) @ safety.jacobian
        step *= radius / (math.hypot(*step) or 1.0)
    steps = SHARES * (step / max(1.0, math.hypot(*step) / radius))
    points = np.concatenate(
        [others, safety.settle(centre, steps, radius), _neighbours(fits, centre)]
    )
    is_free = shared.cube.has_other_text(points, centre)[:, None]  # Its optimum may lie anywhere.
    points = shared.cube.snap(np.where(is_free, points, np.clip(points, *bounds)))
    points = np.concatenate([centre[None], points])
    mean, _, contrast = fits.forecast(points)
    is_walled = (points - centre) @ wall.normal > wall.level if wall else mean == math.inf
    row = np.lexsort((mean + caution * contrast, safety.outlook(points).risks(), is_walled))[0]
    responds = bool((np.abs(mean - mean[0]) > RESPONSE * contrast + 1e-6 * fits.loss.scale).any())
    return Choice(
        points[row],
        float(mean[row]),
        float(mean[0] - mean[row]),
        axes / np.sqrt(curvatures),
        responds,
    )


def next_probe(
    fits: Fits, centre: np.ndarray, shape: np.ndarray, radius: float, optimism: float
) -> np.ndarray:
    """The safe point near the centre that may beat it by most, within `optimism` deviations."""
    random, safety = fits.shared.random, Safety.around(fits, centre)
    steps = random.standard_normal((CANDIDATES, centre.size))
    steps[::2] = steps[::2] @ shape.T  # Half of them follow the valley.
    steps[:, fits.shared.cube.box.choice] = 0.0
    lengths = radius * np.minimum(NEAREST ** random.uniform(-0.3, 1, CANDIDATES), 1.0)
    steps *= (lengths / (np.sqrt((steps * steps).sum(axis=1)) + 1e-300))[:, None]
    reach = max(radius, min(RIVAL_RADIUS, fits.shared.cube.widest_probe))
    wider = steps[:PER_TEXT] * (reach / radius)
    elsewhere = [safety.settle(each, wider, reach) for each in _rivals(fits, centre)]
    points = np.concatenate(
        [safety.settle(centre, steps, radius), _neighbours(fits, centre), *elsewhere]
    )
    points = np.concatenate([centre[None], _allowed(fits, centre, points)])
    mean, _, contrast = fits.forecast(points)
    scores = mean - optimism * contrast
    if fits.time % 2:  # Or else a doubt about the centre's own text would never be settled.
        scores[fits.shared.cube.has_other_text(points, centre)] = math.inf
    if wall := _wall(fits, centre):
        scores[(points - centre) @ wall.normal > wall.level] = math.inf
    if safety.sides:
        outlook = safety.outlook(points)
        excesses = outlook.excesses()
        if (excesses[0] > 0).any():  # Look for a way to safety, but at no much greater risk.
            if (outlook.deviations[0] > UNREAD * safety.noises + 1e-3)[excesses[0] > 0].any():
                return centre
            if (outlook.violations[0] > 0).any():
                return points[1 + outlook.excesses(-optimism)[1:].max(axis=1).argmin()]
            excesses -= np.maximum(excesses[0] + RISK_ALLOWED * safety.noises, 0.0)
        scores -= FORGIVEN * _price_of_margin(fits, safety, centre, outlook)
        scores[(excesses > 0).any(axis=1)] = math.inf
    scores[0] = math.inf  # The centre, unless no other will do.
    return points[scores.argmin()]


def distant_probe(fits: Fits, centre: np.ndarray, probe: np.ndarray) -> np.ndarray | None:
    """A point elsewhere in the box, if it is expected to improve more than the local `probe`."""
    random, window = fits.shared.random, fits.window
    good = window.points[np.argsort(window.losses)[: len(window) // 2 + 1]]
    points = good[random.integers(len(good), size=CANDIDATES)]
    points = random.normal(points, random.uniform(*DISTANT_DEVIATIONS, (CANDIDATES, 1)))
    points[: CANDIDATES // 4] = random.random((CANDIDATES // 4, centre.size))
    points = np.concatenate([[centre, probe], _allowed(fits, centre, points)])
    mean, _, contrast = fits.forecast(points)
    leads = (mean[0] - mean) / (contrast + 1e-9 * contrast.max() + 1e-300)
    chances = [math.erfc(-lead / math.sqrt(2)) / 2 for lead in leads.tolist()]
    improvements = contrast * (leads * chances + np.exp(-leads * leads / 2) / math.sqrt(math.tau))
    improvements[1] *= LOCAL_PREFERENCE
    row = 1 + improvements[1:].argmax()
    return None if row == 1 else points[row]


def _price_of_margin(
    fits: Fits, safety: Safety, centre: np.ndarray, outlook: Outlook
) -> np.ndarray:
    """The loss that each point suffers for keeping a wider margin than the first, the centre."""
    assert fits.loss is not None
    gradient = fits.loss.scale * fits.loss.gradient(fits.inputs_at(centre[None])[0], centre.size)
    multipliers = np.maximum(-safety.jacobian @ gradient, 0) / (
        (safety.jacobian**2).sum(axis=1) + 1e-300
    )
    wider = MARGIN * (outlook.deviations - outlook.deviations[0])
    retreats = np.maximum(np.minimum(wider, outlook.violations[0] - outlook.violations), 0)
    return (retreats * multipliers).max(axis=1)


def _allowed(fits: Fits, centre: np.ndarray, points: np.ndarray) -> np.ndarray:
    """As they could be tried. Projection onto linear limits is slow, so only a few are kept."""
    cube = fits.shared.cube
    if cube.box.limits is not None:
        normals, room = cube.limits_at(centre)
        is_beyond = ((points - centre) @ normals.T > room).any(axis=1)
        points = np.vstack([points[~is_beyond], points[is_beyond][: CANDIDATES // 6]])
    return cube.snap(points)


def _neighbours(fits: Fits, centre: np.ndarray) -> np.ndarray:
    """One step each way in each integer, however small the radius, and every other text."""
    cube = fits.shared.cube
    if not cube.has_integers:
        return np.zeros((0, centre.size))
    steps = np.diag(cube.grain(centre))[cube.box.integer & ~cube.box.choice]
    return np.vstack([centre + steps, centre - steps, cube.alternatives(centre)])


def _rivals(fits: Fits, centre: np.ndarray) -> list[np.ndarray]:
    """With a few other texts, each of which may have its own optimum: here, and at their best."""
    cube, window = fits.shared.cube, fits.window
    if not cube.has_choices:
        return []
    rivals = list(fits.shared.random.permutation(cube.alternatives(centre))[:RIVALS])
    ranked = cube.snap(window.points[np.argsort(window.losses)])
    for rival in rivals.copy():
        rivals += list(ranked[~cube.has_other_text(ranked, rival)][:1])
    return rivals


def _wall(fits: Fits, centre: np.ndarray) -> walls.Wall | None:
    latest = slice(-walls.recent_count(centre.size), None)
    if (failed := fits.window.losses[latest] == math.inf).sum() < walls.FEWEST:
        return None
    return walls.wall_among(fits.window.points[latest] - centre, failed)
