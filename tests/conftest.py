"""Settings for every test, which the processes that tests start inherit."""

import os

# The tests fill the cores themselves. A BLAS thread that waits for work would only spin on one.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
