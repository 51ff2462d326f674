"""Tools for agents: where they come from, which are offered, and how a call runs."""
