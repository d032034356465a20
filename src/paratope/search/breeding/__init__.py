"""How a parent makes children: by mutation, and by receptor editing against a library."""
