"""The search under noise or drift: a follower on one peak, and a patrol of the others."""
