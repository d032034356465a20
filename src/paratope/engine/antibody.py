"""The genome: a head of instructions for the register-stack machine, and a tail of operands.

In the paper the whole tail is preloaded on the stack, and the instructions are A to H. That can
only build chains, so there are more instructions here, and some of them read the tail gene at
their own position. With those, a run of genes is a subtree in postfix order.
"""

from collections.abc import Sequence

import numpy as np

from paratope.engine.genes import (
    ADD,
    ARITY,
    CONSTANT,
    DUP,
    EXACT,
    MUL,
    NOP,
    OVER,
    RAISE,
    REGISTER_ADD,
    REGISTER_MUL,
    SWAP,
    TERM,
    VARIABLE,
    genes_with,
)
from paratope.formula.expression import Call, Constant, Expression, UserFunction, Variable, call
from paratope.kernel import Record, bare_kernel, layout, records

MAX_GENES = 160

ANTIBODY = layout(
    tail=(float, MAX_GENES),
    head=(np.int8, MAX_GENES),
    length=int,  # of the head; past MAX_GENES, the antibody has overflowed and is void
    preloaded=int,  # how many tail genes start on the stack, the first on top
    error=float,
    screening_error=float,  # the error on the few rows that screen it
    cost=int,  # its complexity
    nats=float,  # the length of its description, residuals included, by a quick estimate
    tries=int,  # how often it has bred
)


@bare_kernel
def append(antibody: Record, gene: int, operand: float) -> None:
    if antibody.length < MAX_GENES:
        antibody.head[antibody.length] = gene
        antibody.tail[antibody.length] = operand
    antibody.length += 1


@bare_kernel
def extend(antibody: Record, source: Record, start: int, stop: int) -> None:
    for position in range(start, stop):
        append(antibody, source.head[position], source.tail[position])


@bare_kernel
def apply(antibody: Record, gene: int, number: float) -> None:
    """Combine the top of the stack with a fitted number."""
    append(antibody, CONSTANT, number)
    append(antibody, gene, 0.0)


@bare_kernel
def copy(antibody: Record, source: Record) -> None:
    for position in range(min(max(source.length, source.preloaded), MAX_GENES)):
        antibody.head[position] = source.head[position]
        antibody.tail[position] = source.tail[position]
    antibody.length, antibody.preloaded = source.length, source.preloaded
    antibody.error, antibody.screening_error = source.error, source.screening_error
    antibody.cost, antibody.tries = source.cost, 0


@bare_kernel
def subtree_start(antibody: Record, root: int) -> int:
    missing = ARITY[antibody.head[root]]
    while missing:
        root -= 1
        missing += ARITY[antibody.head[root]] - 1
    return root


@bare_kernel
def unfold(tree: Record, antibody: Record) -> None:
    """Write a register of weighted terms as one subtree, in which every node can be edited."""
    tree.length = terms = 0
    for position in range(antibody.length):
        gene, operand = antibody.head[position], antibody.tail[position]
        if gene != TERM:
            append(tree, gene, operand)
            continue
        if antibody.head[position - 1] == EXACT:  # the intercept
            tree.length -= 1
            append(tree, CONSTANT, operand)
        else:
            apply(tree, MUL, operand)
        if terms:
            append(tree, ADD, 0.0)
        terms += 1


def encode(expression: Expression, functions: Sequence[UserFunction] = ()) -> Record:
    """An expression as one subtree, its constants in their order from left to right."""
    genes: list[tuple[int, float]] = []
    instructions = genes_with(functions)

    def write(node: Expression) -> None:
        if isinstance(node, Variable):
            genes.append((VARIABLE, node.column))
        elif isinstance(node, Constant):
            genes.append((CONSTANT if node.fitted else EXACT, node.value))
        else:
            assert isinstance(node, Call), "the machine knows no parameters and no holes"
            for operand in node.operands:
                write(operand)
            if node.operator == "sqrt":
                genes.append((RAISE, 0.5))
            elif node.operator == "**" and genes[-1][0] == EXACT and genes[-1][1] % 0.5 == 0:
                genes[-1] = RAISE, genes[-1][1]
            else:
                genes.append((instructions[node.operator], 0.0))

    write(expression)
    antibody = records(1, ANTIBODY)[0]
    antibody["length"] = len(genes)
    kept = genes[:MAX_GENES]
    antibody["head"][: len(kept)], antibody["tail"][: len(kept)] = zip(*kept, strict=True)
    return antibody


def decode(antibody: Record, functions: Sequence[UserFunction] = ()) -> Expression:
    """Run the machine on symbols. The result is the register or, if never loaded, the top."""
    tail, names = antibody["tail"].tolist(), {g: n for n, g in genes_with(functions).items()}
    preloaded = reversed(tail[: antibody["preloaded"]])
    stack: list[Expression] = [Variable(int(gene)) for gene in preloaded]
    register = None
    for gene, operand in zip(antibody["head"][: antibody["length"]].tolist(), tail, strict=False):
        if gene in (DUP, OVER):
            stack.append(stack[-1 if gene == DUP else -2])
        elif gene == SWAP:
            stack[-2:] = stack[-1], stack[-2]
        elif gene == VARIABLE:
            stack.append(Variable(int(operand)))
        elif gene in (CONSTANT, EXACT):
            stack.append(Constant(operand, fitted=gene == CONSTANT))
        elif gene == RAISE:
            stack.append(call("**", stack.pop(), Constant(operand, fitted=False)))
        elif gene in (REGISTER_ADD, REGISTER_MUL, TERM):
            top = call("*", Constant(operand), stack.pop()) if gene == TERM else stack.pop()
            operator = "*" if gene == REGISTER_MUL else "+"
            register = top if register is None else call(operator, register, top)
        elif gene != NOP:
            stack[-ARITY[gene] :] = [call(names[gene], *stack[-ARITY[gene] :])]
    return stack[-1] if register is None else register
