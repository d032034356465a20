"""Running a formula's exports in the tools that they are for."""

import ctypes
import shutil
import subprocess

import ironcalc
import numpy as np
import pytest
import sympy


def in_python(formula, rows):
    scope = {name: getattr(np, name) for name in dir(np)}
    return eval(str(formula), scope | dict(zip(formula.names, rows.T, strict=True)))


def in_numpy(formula, rows):
    scope = {}
    exec(formula.export("numpy"), scope)
    return scope["formula"](*rows.T[formula.columns])


def in_sympy(formula, rows):
    scope = {}
    exec(formula.export("sympy"), scope)
    assert scope["formula"].free_symbols == formula.sympy().free_symbols
    values = []
    for expression in (scope["formula"], formula.sympy()):
        for row in rows:
            numbers = {
                sympy.Symbol(n): sympy.Float(v, 30) for n, v in zip(formula.names, row, strict=True)
            }
            values.append(float(expression.xreplace(numbers)))
    from_script, from_object = np.reshape(values, (2, -1))
    np.testing.assert_allclose(from_script, from_object, rtol=1e-9, atol=1e-12)
    return from_object


def lambdified(formula, rows):
    """The values of the SymPy script, and of the SymPy object, as numerical functions."""
    exec(formula.export("sympy"), scope := {})
    symbols = [*map(sympy.Symbol, formula.names)]
    for expression in (scope["formula"], formula.sympy()):
        yield sympy.lambdify(symbols, expression, ["scipy", "numpy"])(*rows.T)


def in_spreadsheet(text, rows):
    """None is an empty cell. An error, such as #N/A, comes back as NaN."""
    sheet = ironcalc.create("book", "en", "UTC")
    writers = {str: sheet.update_cell_with_text, bool: sheet.update_cell_with_bool}
    values = []
    for row in rows:
        for column, value in enumerate(row, 1):
            if value is None:
                sheet.clear_cell_contents(0, 2, column)
            else:
                writers.get(type(value), sheet.update_cell_with_number)(0, 2, column, value)
        sheet.set_user_input(0, 1, 1, text)
        sheet.evaluate()
        value = sheet.get_cell_value(0, 1, 1)
        values.append(np.nan if value in ("#N/A", "#NUM!", "#DIV/0!", "#VALUE!") else value)
    return np.array(values, dtype=float)


def in_excel(formula, rows):
    return in_spreadsheet(formula.export("excel"), rows)


def in_c(formulas, rows, folder):
    """The values of several formulas, which share one run of the compiler."""
    if (compiler := shutil.which("cc")) is None:
        pytest.skip("there is no C compiler")
    sources = (
        f.export("c").replace("double formula(", f"double f{n}(") for n, f in enumerate(formulas)
    )
    (folder / "formulas.c").write_text("\n".join(sources) + "\n", encoding="utf-8")
    flags = ["-Wall", "-Werror", "-pedantic", "-shared", "-fPIC", "-o", "formulas.so"]
    subprocess.run([compiler, *flags, "formulas.c", "-lm"], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "formulas.so"))
    results = []
    for number, formula in enumerate(formulas):
        function = library[f"f{number}"]
        function.restype = ctypes.c_double
        results.append([function(*map(_for_c, row[formula.columns])) for row in rows])
    return np.array(results)


def _for_c(value):
    if isinstance(value, str):
        return value.encode()
    return None if value is None else ctypes.c_double(value)
