"""Makes samples for the people model, trains it and scores it."""
