"""A partly shaded solar string through a cloudy day, beside perturb-and-observe with scans."""

import argparse
import itertools

import numpy as np
from pvlib import pvsystem
from scipy.signal import lfilter

from benchmarks.tracking.common import print_row, save, seeds
from paratope import Tracker

READINGS = 7200  # From dawn to dusk, one each 6 s.
GROUPS, MODULES = 3, 2  # Each group of modules has its own shade, and bypass diodes.
MAX_VOLTAGE, BYPASS_VOLTAGE = 240.0, -1.5
# A 60-cell module of about 250 W, in De Soto's model.
MODULE = {"a_ref": 1.55, "I_L_ref": 8.9, "I_o_ref": 2.5e-10, "R_sh_ref": 300, "R_s": 0.32}
CURRENTS = 9.5 * np.linspace(0, 1, 160) ** 1.5
NOISE = 3.0  # W, or 0.2% of the string's rating.
STEPS, SCAN_INTERVALS, SCAN_POINTS = (0.5, 1.0, 2.0, 4.0), (150, 300, 600, 1200), (8, 16)


class Day:
    """Clouds come and go in seconds to minutes, and a shadow crosses each of two groups."""

    def __init__(self, seed: int) -> None:
        random, hours = np.random.default_rng([seed, 4]), np.linspace(0, 1, READINGS)
        is_covered = (random.random(READINGS) < 1 / 80).cumsum() % 2
        flicker = lfilter([0.03], [1, -0.95], random.standard_normal(READINGS))
        clearness = lfilter([0.3], [1, -0.7], 1 - is_covered * np.clip(0.6 + flicker, 0, 0.9))
        sun = 1000 * np.sin(np.pi * hours) * clearness + 1
        shades = np.ones((GROUPS, READINGS))
        for shade in shades[1:]:
            middle, half, depth = random.uniform((0.2, 0.1, 0.4), (0.8, 0.25, 0.8))
            shade -= depth * np.clip((half - np.abs(hours - middle)) / 0.03, 0, 1)
        warmth = 15 + 0.03 * lfilter([0.02], [1, -0.98], sun)
        diode = pvsystem.calcparams_desoto(sun * shades, warmth, alpha_sc=0.004, **MODULE)
        diode = [np.broadcast_to(each, shades.shape)[..., None] for each in diode]
        with np.errstate(all="ignore"):
            voltages = np.nan_to_num(pvsystem.v_from_i(CURRENTS, *diode), nan=BYPASS_VOLTAGE)
        self.voltages = MODULES * np.maximum(voltages, BYPASS_VOLTAGE).sum(axis=0)[:, ::-1]
        self.most = (self.voltages * CURRENTS[::-1]).max(axis=1).sum()
        self.errors = NOISE * random.standard_normal(READINGS)

    def power(self, voltage: float, time: int) -> float:
        return voltage * float(np.interp(voltage, self.voltages[time], CURRENTS[::-1]))


def paratope(day: Day, seed: int) -> float:
    """The share of the day's energy."""
    tracker, energy = Tracker([(0, MAX_VOLTAGE)], maximize=True, seed=seed), 0.0
    for time in range(READINGS):
        trial = tracker.ask()
        energy += (power := day.power(trial.x[0], time))
        tracker.tell(trial, power + day.errors[time])
    return energy / day.most


def perturb_and_observe(day: Day, step: float, interval: int, count: int) -> float:
    """It steps on while the power rises, and now and then goes to the best point of a scan."""
    stops, scan = np.linspace(0.15, 0.85, count) * MAX_VOLTAGE, np.zeros(count)
    voltage = energy = last = 0.0
    for time in range(READINGS):
        stop = time % interval
        energy += (power := day.power(stops[stop] if stop < count else voltage, time))
        reading = power + day.errors[time]
        if stop < count:
            scan[stop] = reading
            voltage, last = stops[scan.argmax()], scan.max()
        else:
            step, last = step if reading > last else -step, reading
            voltage = min(max(voltage + step, 0.0), MAX_VOLTAGE)
    return energy / day.most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6)
    days = {seed: Day(seed) for seed in seeds(parser.parse_args().runs)}
    settings = itertools.product(STEPS, SCAN_INTERVALS, SCAN_POINTS)
    peers = ([perturb_and_observe(day, *each) for day in days.values()] for each in settings)
    shares = {
        "paratope": [paratope(day, seed) for seed, day in days.items()],
        "perturb and observe, tuned in hindsight": max(peers, key=sum),
    }
    print_row(["Search", "% of the energy", "Worst day"], header=True)
    for name, each in shares.items():
        print_row([name, 100 * np.mean(each), 100 * min(each)])
    save("solar", shares)


if __name__ == "__main__":
    main()
