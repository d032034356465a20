"""The register-stack machine, and the compiled fitting and checking of formulas."""
