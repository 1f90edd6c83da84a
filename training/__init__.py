"""Makes training samples, and trains, exports and scores the models."""

from importlib.util import find_spec

from evlive.drivers.errors import ModelError


def require_extra() -> None:
    """Training needs torch, which serving and scoring do not."""
    if missing := [name for name in ("torch", "onnx", "onnxscript") if find_spec(name) is None]:
        raise ModelError(
            f"training needs {' and '.join(missing)}; in a checkout, run: pip install '.[train]'"
        )
