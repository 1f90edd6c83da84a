"""The errors that users see. Each message names the cause and the way out, in one or two lines.

EvliveError
├── SettingsError    an option or a settings file is wrong
├── ModelError       a model or its training data cannot be used
└── SourceError      a source cannot be opened or read
    └── SourceLostError    a camera is absent or went away; opening it again may work
"""


class EvliveError(Exception):
    """A fault that the user can put right, reported without a traceback."""


class SettingsError(EvliveError):
    """An option or a settings file is wrong."""


class ModelError(EvliveError):
    """A model or its training data cannot be used."""


class SourceError(EvliveError):
    """A source cannot be opened or read."""


class SourceLostError(SourceError):
    """A camera is absent or went away; opening it again may work."""
