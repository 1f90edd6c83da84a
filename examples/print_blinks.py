"""Prints each blink that a running daemon sees."""

from evlive.service import subscribe

for message in subscribe("127.0.0.1:8346", changes=True, max_hz=1):
    if message.type == "blink":
        start_s, duration_ms = message.t_us / 1e6, message.duration_us // 1000
        print(f"Face {message.id} blinked at {start_s:.2f} s, for {duration_ms} ms")
