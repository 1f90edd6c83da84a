"""Writes events and IMU samples to the vendors' own file formats."""
