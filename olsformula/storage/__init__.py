"""A fit as one JSON document that holds no rows. `docs/saving.md` states the format."""
