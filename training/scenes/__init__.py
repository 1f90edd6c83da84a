"""Makes scenes with people in them, films them with a simulated sensor, and knows exactly what they show."""
