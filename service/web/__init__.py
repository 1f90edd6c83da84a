"""HTTP and WebSocket: who may ask (access.py), and what they can ask for (routes.py, stream.py)."""
