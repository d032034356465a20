"""A tree as typeset mathematics: LaTeX for papers and notebooks, MathML for web pages."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from paratope.formula.expression import (
    PI,
    Call,
    Constant,
    Expression,
    Variable,
    columns,
    operator_of,
)
from paratope.formula.levels import as_level_constant
from paratope.formula.printing import ATOM, PRODUCT, as_written, binding, comparison, number_text

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_GREEK = {
    name: unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mbda', 'mda')}"
    )
    for name in _GREEK_NAMES.split()
}
_COMMANDS = {letter: "\\" + name for name, letter in _GREEK.items()} | {"µ": r"\mu"}
# Written in math mode, where LaTeX and MathJax agree on them.
_ESCAPES = {sign: "\\" + sign for sign in "#$%&_{}"} | _COMMANDS
_ESCAPES |= {"\\": r"\backslash", "^": r"\wedge", "~": r"\sim", "°": r"{}^\circ"}
_ESCAPES |= {"<": "{<}", ">": "{>}", "|": r"\vert", "²": "{}^2", "³": "{}^3"}


@dataclass(frozen=True)
class Notation:
    """Templates for each construct, and how to write a letter and a word."""

    language: str
    letter: Callable[[str], str]
    word: Callable[[str], str]
    number: str
    sign: str
    minus: str
    times: str
    space: str
    brackets: str
    fraction: str
    power: str
    subscript: str
    function: str
    sqrt: str
    abs: str
    comma: str
    cases: str  # a value, its condition, and the value otherwise


def _latex_word(word: str) -> str:
    pieces = re.split(f"([{re.escape(''.join(_ESCAPES))}])", " ".join(word.split()))
    return " ".join(_ESCAPES.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece)


LATEX = Notation(
    language="latex",
    letter=lambda letter: _COMMANDS.get(letter, letter),
    word=_latex_word,
    number="%s",
    sign=" %s ",
    minus="-",
    times=r" \cdot ",
    space=r" \, ",
    brackets=r"\left(%s\right)",
    fraction=r"\frac{%s}{%s}",
    power="{%s}^{%s}",
    subscript="%s_{%s}",
    function="%s%s",
    sqrt=r"\sqrt{%s}",
    abs=r"\left|%s\right|",
    comma=", ",
    cases=r"\begin{cases} %s & \text{if } %s \\ %s & \text{otherwise} \end{cases}",
)
MATHML = Notation(
    language="mathml",
    letter=lambda letter: f"<mi>{letter}</mi>",
    word=lambda word: f"<mtext>{html.escape(word)}</mtext>",
    number="<mn>%s</mn>",
    sign="<mo>%s</mo>",
    minus="−",
    times="<mo>·</mo>",
    space='<mspace width="0.17em"/>',
    brackets="<mrow><mo>(</mo><mrow>%s</mrow><mo>)</mo></mrow>",
    fraction="<mfrac><mrow>%s</mrow><mrow>%s</mrow></mfrac>",
    power="<msup><mrow>%s</mrow><mrow>%s</mrow></msup>",
    subscript="<msub>%s<mrow>%s</mrow></msub>",
    function="<mi>%s</mi>%s",
    sqrt="<msqrt>%s</msqrt>",
    abs="<mrow><mo>|</mo><mrow>%s</mrow><mo>|</mo></mrow>",
    comma="<mo>,</mo>",
    cases="<mrow><mo>{</mo><mtable><mtr><mtd>%s</mtd><mtd><mtext>if&#160;</mtext>%s</mtd></mtr>"
    "<mtr><mtd>%s</mtd><mtd><mtext>otherwise</mtext></mtd></mtr></mtable></mrow>",
)


def typeset(expression: Expression, names: Sequence[str], notation: Notation) -> str:
    minus = notation.minus
    # Side by side, words would run together, so their products get a dot.
    has_words = not all(_lettered(names[column]) for column in columns(expression))

    def text(node: Expression) -> str:
        match node:
            case Variable(column):
                return symbol(names[column], notation)
            case Constant():
                return notation.letter("π") if node == PI else number(node)
            case Call("negative", (operand,)):
                return (notation.sign % minus).strip() + inner(operand, PRODUCT)
            case Call("+" | "-" as operator, (left, right)):
                sign = notation.sign % operator.replace("-", minus)
                return text(left) + sign + inner(right, PRODUCT)
            case Call("*", (left, right)):
                gap = notation.times if has_words or _starts_with_digit(right) else notation.space
                return inner(left, PRODUCT) + gap + inner(right, PRODUCT)
            case Call("/", (top, bottom)):
                return notation.fraction % (text(top), text(bottom))
            case Call("**", (base, exponent)):
                return notation.power % (inner(base, ATOM), text(exponent))
            case Call("sqrt" | "abs" as operator, (operand,)):
                return getattr(notation, operator) % text(operand)
            case Call("where", (test, then, otherwise)):
                left, sign, right = comparison(test)
                sign = notation.sign % (html.escape(sign) if notation is MATHML else sign)
                return notation.cases % (
                    text(then),
                    text(left) + sign + text(right),
                    text(otherwise),
                )
        if constant := as_level_constant(node):
            return symbol(constant.label, notation) + notation.brackets % text(node.operands[0])
        name = operator_of(node.operator).spelling(notation.language)
        operands = notation.comma.join(map(text, node.operands))
        return notation.function % (name, notation.brackets % operands)

    def inner(node: Expression, least: int) -> str:
        is_product = isinstance(node, Constant) and "e" in _digits(node)
        bare = (PRODUCT if is_product else binding(node)) >= least
        return text(node) if bare else notation.brackets % text(node)

    def number(constant: Constant) -> str:
        digits, _, exponent = _digits(constant).partition("e")
        if not exponent:
            return notation.number % digits
        scale = notation.power % (notation.number % 10, notation.number % exponent)
        return notation.number % digits + notation.times + scale.replace("-", minus)

    return text(as_written(expression))


def _digits(constant: Constant) -> str:
    """With a power of ten in place of five or more zeros."""
    if (text := number_text(constant)).endswith("00000.0"):
        return np.format_float_scientific(constant.value, trim="-", exp_digits=1).replace("+", "")
    return text


def typeset_terms(expression: Expression, names: Sequence[str], notation: Notation) -> list[str]:
    """The terms of a sum, each after its sign, so that a line can break between them."""
    node, terms = as_written(expression), []
    while isinstance(node, Call) and node.operator in ("+", "-"):
        sign, (node, last) = notation.sign % node.operator, node.operands
        term = typeset(last, names, notation)
        term = term if binding(last) >= PRODUCT else notation.brackets % term
        terms.append(sign.replace("-", notation.minus) + term)
    return [typeset(node, names, notation), *reversed(terms)]


def symbol(name: str, notation: Notation) -> str:
    """`theta_1` is θ with a subscript; anything longer is upright text."""
    if (parts := _lettered(name)) is None:
        return notation.word(name)
    letter, index = notation.letter(parts[0]), parts[1]
    if index is None:
        return letter
    below = notation.number % index if index.isdigit() else symbol(index, notation)
    return notation.subscript % (letter, below)


def _lettered(name: str) -> tuple[str, str | None] | None:
    """The letter and the subscript of a name that is no more than those."""
    if match := re.fullmatch(r"([A-Za-z]+|[^\W\d_])(?:_([A-Za-z0-9]+)|([0-9]+))?", name):
        letter = _GREEK.get(match[1], match[1])
        if len(letter) == 1 and (letter.isascii() or letter in _COMMANDS):
            return letter, match[2] or match[3]
    return None


def _starts_with_digit(node: Expression) -> bool:
    """Also true of a fraction, which after a number would read as a mixed one."""
    match node:
        case Call("*" | "**", (left, _)):
            return _starts_with_digit(left)
        case Call("/"):
            return True
    return isinstance(node, Constant) and node != PI
