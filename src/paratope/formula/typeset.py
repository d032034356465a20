"""A tree as typeset mathematics: LaTeX for papers and notebooks, MathML for web pages."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np

from paratope.formula.expression import (
    PI,
    Call,
    Constant,
    Expression,
    Parameter,
    Variable,
    columns,
    operator_of,
)
from paratope.formula.implicit import as_typed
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
_ESCAPES |= {"<": "{<}", ">": "{>}", "|": r"\vert", "−": "{-}", "⁄": "/", "∕": "/"}
_ESCAPES |= {"′": "{}'", "‰": r"{}^0\!/\!{}_{00}", "√": r"\surd", "∆": r"\Delta", "⋅": r"\cdot"}
_SYMBOLS = (
    "±pm ∓mp ×times ÷div ·cdot •bullet ≤leq ≥geq ≠neq ≈approx ∝propto ∞infty ∂partial ∇nabla "
    "∑Sigma ∫int →rightarrow ←leftarrow ↑uparrow ↓downarrow ⊙odot ☉odot ⊕oplus ⊥perp ∥parallel "
    "∠angle ⟨langle ⟩rangle ℏhbar ħhbar ℓell ςvarsigma ϑvartheta ϕphi ϵepsilon"
)
_ESCAPES |= {entry[0]: "\\" + entry[1:] for entry in _SYMBOLS.split()}
# These Greek letters have no command, as they look like Latin ones.
_ESCAPES |= {g: rf"\text{{{a}}}" for g, a in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)}
_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde"}
_ACCENTS |= {"\u0304": "bar", "\u0305": "bar", "\u0307": "dot", "\u0308": "ddot", "\u20d7": "vec"}
# What pdfLaTeX sets as text with its default fonts.
_PLAIN = re.compile(r"(?![ÐðÞþĄąĐđĘęĦĮįĸĿŀŉŊŋŦŧŲųſ])[ -~À-žȘ-ț–—‘’“”]")
_SCRIPTS = {"<sub>": "{}_{%s}", "<super>": "{}^{%s}"}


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


def _latex_word(word: str, foreign: Callable[[str], str]) -> str:
    """Any text, for math mode. `foreign` writes the characters that pdfLaTeX has no font for."""
    again = partial(_latex_word, foreign=foreign)
    # Each character with the accents that follow it.
    letters = re.findall(f".[{''.join(_ACCENTS)}]*", unicodedata.normalize("NFC", word))
    pieces = []
    for kind, group in groupby(letters, _kind_of):
        run = list(group)
        text = "".join(run)
        if kind == "plain":
            pieces.append(rf"\text{{{text}}}")
        elif kind == "escaped":
            pieces += [_ESCAPES[letter] for letter in run]
        elif kind == "accented":
            for apart in (unicodedata.normalize("NFD", letter) for letter in run):
                pieces.append(rf"\{_ACCENTS[apart[-1]]}{{{again(apart[:-1])}}}")
        elif kind == "foreign":
            pieces.append(rf"\text{{{foreign(text)}}}")
        else:
            pieces.append(_SCRIPTS.get(kind, "%s") % again(unicodedata.normalize("NFKC", text)))
    return " ".join(pieces)


def _kind_of(letter: str) -> str:
    if letter in _ESCAPES:
        return "escaped"
    if _PLAIN.fullmatch(letter):
        return "plain"
    apart = unicodedata.normalize("NFD", letter)
    if len(apart) > 1 and set(apart[1:]) <= set(_ACCENTS) and _kind_of(apart[0]) != "foreign":
        return "accented"
    if unicodedata.normalize("NFKC", letter) != letter:  # such as ₂, ½ or ℃
        return unicodedata.decomposition(letter[0]).partition(" ")[0]
    return "foreign"


def _for_any_engine(text: str) -> str:
    """XeLaTeX and LuaLaTeX set the text itself, and pdfLaTeX its code points."""
    codes = " ".join(f"U+{ord(character):04X}" for character in text)
    return rf"\ifdefined\Umathchar {text}\else {codes}\fi" if text.isprintable() else codes


LATEX = Notation(
    language="latex",
    letter=lambda letter: _COMMANDS.get(letter, letter),
    word=lambda word: _latex_word(" ".join(word.split()), _for_any_engine),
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
# A browser has fonts for every script.
NOTEBOOK = replace(LATEX, word=lambda word: _latex_word(" ".join(word.split()), str))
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
    expression, names = as_typed(expression, names)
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
            case Parameter(label):
                return symbol(label, notation) + notation.brackets % text(node.operands[0])
        assert isinstance(node, Call)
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
    expression, names = as_typed(expression, names)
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
