"""The static site that `publish` makes from a verified export, with no database."""
