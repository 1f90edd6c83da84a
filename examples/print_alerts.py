"""Prints each alert, and the address of its clip. Start `evlive serve` with some rules first."""

from evlive.service import subscribe

for message in subscribe("127.0.0.1:8346", changes=True, max_hz=1):
    if message.type == "alert":
        print(f"{message.name} on {message.camera}: {message.reason}")
        if message.clip:
            print(f"  http://127.0.0.1:8346/clips/{message.clip}")
