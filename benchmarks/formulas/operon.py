"""pyoperon, with the settings that its authors use for SRBench."""

import numpy as np
import sympy
from pyoperon.sklearn import SymbolicRegressor
from sklearn.ensemble import RandomForestRegressor

_COMMON = {
    # With tanh and abs too, it recovers fewer laws.
    "allowed_symbols": "add,sub,mul,div,exp,log,sin,cos,sqrt,square,constant,variable",
    "generations": 10**6,
    "max_evaluations": 10**12,
    "tournament_size": 5,
    "max_depth": 10,
    "model_selection_criterion": "minimum_description_length",
    "n_threads": 1,
}
_NOISY = {"objectives": ["r2", "length"], "population_size": 1000, "max_length": 50}
_EXACT = {"objectives": ["nmse", "length"], "population_size": 500, "max_length": 30}


def fit(inputs, target, seconds: float, seed: int, exact: bool) -> SymbolicRegressor:
    inputs, target = np.array(inputs, order="F"), np.array(target)
    if exact:
        # A forest's error would tell the final choice that a rough approximation is good enough.
        settings = _EXACT | {"optimizer_iterations": 5, "epsilon": 1e-10}
        uncertainty = 1e-4 * float(target.std())
    else:
        settings = _NOISY | {"optimizer_iterations": 1}
        forest = RandomForestRegressor(30, random_state=seed).fit(inputs[:2000], target[:2000])
        uncertainty = float(np.sqrt(np.mean((forest.predict(inputs[:2000]) - target[:2000]) ** 2)))
    model = SymbolicRegressor(
        **_COMMON, **settings, uncertainty=[uncertainty], max_time=round(seconds), random_state=seed
    )
    return model.fit(inputs, target)


def expression(model: SymbolicRegressor, symbols: list[sympy.Symbol]) -> sympy.Expr:
    text = model.get_model_string(model.model_, 12, [f"v{index}" for index in range(len(symbols))])
    names = {f"v{index}": symbol for index, symbol in enumerate(symbols)}
    return sympy.sympify(text.replace("^", "**"), names | {"abs": sympy.Abs})
