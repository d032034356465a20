"""Where candidate formulas come from. rs-IGP is the chief source."""
