"""Trains and scores the face detector and the landmark model."""
