"""How `gls` finds its estimates: the structures of the errors, and the search for their parameters."""
