"""Training and scoring of the action model."""
