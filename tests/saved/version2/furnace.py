"""The program that `paratope track` tuned under a measured constraint and a context."""

import sys

a, b = map(float, sys.argv[1:])
print(f"heat = {a + b}", "load = 1.5", (a - 3) ** 2 + (b - 6) ** 2, sep="\n")
