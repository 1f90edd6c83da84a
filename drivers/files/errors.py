"""What the readers of formats raise. Users see these as a `SourceError` that starts with the file's name."""


class FormatError(Exception):
    """What is wrong with a file's content, in words that read on from its name."""


class NoEventsError(FormatError):
    """The file is something other than a recording, such as labels or a calibration."""
