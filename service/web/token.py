"""The access token: the user's own, or one that is made once and kept in a file only they can read."""

import logging
import os
import secrets
import tempfile
from pathlib import Path

from evlive.drivers.errors import SettingsError

from ..settings import ServerSettings

logger = logging.getLogger(__name__)


def find_token(settings: ServerSettings, *, needed: bool) -> str | None:
    """The token to demand. Without `needed`, there is one only if the user set it or named its file.

    Raises:
        SettingsError: The token's file cannot be read or made, or does not hold one token.
    """
    if settings.token:
        return settings.token.get_secret_value()
    if not (needed or settings.token_file):
        return None
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    path = (settings.token_file or folder / "evlive" / "token").expanduser()
    try:
        if _is_blank(path):
            _make_token(path.resolve())
        words = path.read_text(encoding="utf-8-sig", errors="replace").split()
    except OSError as error:
        raise SettingsError(
            f"cannot keep an access token in {path}: {error.strerror}. Set EVLIVE_TOKEN or --token-file."
        ) from None
    if len(words) != 1 or not (words[0].isascii() and words[0].isprintable()):
        raise SettingsError(f"{path} must hold one token of ASCII characters; delete it to have one made")
    logger.info("clients need the token in %s", path)
    return words[0]


def _is_blank(path: Path) -> bool:
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def _make_token(path: Path) -> None:
    """The file appears whole or not at all, whenever the disk fills or the power fails."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")  # for its owner only
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "w") as file:
            print(secrets.token_urlsafe(24), file=file, flush=True)
            os.fsync(file)
        if _is_blank(path):  # another daemon may have made it meanwhile
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
