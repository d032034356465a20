"""The one score of a formula: the nats that it takes to describe the rows with it."""
