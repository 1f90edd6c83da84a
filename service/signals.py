"""The signals that ask a command to stop."""

import signal


def stop_signals() -> list[signal.Signals]:
    """Ctrl-C, SIGTERM and a closed terminal, unless that is being ignored, as under nohup."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hang_up]
