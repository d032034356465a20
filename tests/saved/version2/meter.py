"""The program that `paratope track` tuned. It hangs while a file named "hang" exists."""

import sys
import time
from pathlib import Path

x, n = map(float, sys.argv[1:])
if Path("hang").exists():
    Path("hanging").touch()
    time.sleep(60)
if x > 9:
    sys.exit("out of range")
print((x - 3) ** 2 + (n - 5) ** 2)
