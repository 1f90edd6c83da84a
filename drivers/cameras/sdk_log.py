"""What an SDK prints in a camera's child process."""

import logging
import re

logger = logging.getLogger(__name__)

_COMPLAINT = re.compile(r"\[\w+\]\[(?:ERROR|WARNING)\]\s*(.+)")
_MAX_LINE_BYTES = 400
_MAX_COMPLAINTS = 20


class SdkLog:
    """OpenEB tells of old firmware, a USB 2 port or a bias's limit only here.

    Each such complaint is passed on once, and only the first `_MAX_COMPLAINTS` are. All lines go to debug.
    """

    def __init__(self) -> None:
        self.last_line = ""
        self._unfinished = b""
        self._seen: set[str] = set()
        self._complaints: list[str] = []

    def feed(self, output: bytes) -> None:
        """Take the next bytes of the child's standard error. They may end within a line."""
        *lines, self._unfinished = (
            line[:_MAX_LINE_BYTES] for line in (self._unfinished + output).split(b"\n")
        )
        for line in filter(None, (line.decode(errors="replace").strip() for line in lines)):
            logger.debug("camera driver: %s", line)
            self.last_line = line
            found = _COMPLAINT.search(line)
            if found and found[1] not in self._seen and len(self._seen) < _MAX_COMPLAINTS:
                self._seen.add(found[1])
                self._complaints.append(found[1])

    def take_complaints(self) -> list[str]:
        """The warnings and errors that have come since the last call."""
        complaints, self._complaints = self._complaints, []
        return complaints
