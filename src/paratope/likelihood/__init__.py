"""How measurements scatter around a formula: the families of noise, and how one is learned."""
