"""The base of sources that alter another source's packets."""

from .source import Source


class SourceWrapper(Source):
    """Passes for the source that it wraps, and closes it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.sensor, self.name, self.format = source.sensor, source.name, source.format
        self.live, self.simulated = source.live, source.simulated

    @property
    def progress(self) -> float | None:
        return self._source.progress

    def close(self) -> None:
        self._source.close()
