"""Makes training samples, trains, exports and scores the models. Needs the `train` extra."""
