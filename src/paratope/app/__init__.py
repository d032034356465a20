"""The workbench: a local page over the code of `paratope fit` and `paratope dynamics`."""
