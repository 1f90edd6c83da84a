"""event-lads, the authors' package, set up to match a set of `Surface` keywords."""

import numpy as np

_NAMES = {"histogram": "global-li", "global": "global-li", "rate": "er", "log": "log", "fft": "fft"}


def make_peer(width, height, method, tau=0, patch_size=60, recursive=False, **keywords):
    from event_lads import LADS

    return LADS(
        height,
        width,
        "cpu",
        decay_func=_NAMES[method],
        decay_param=tau,
        reference_event_rate=keywords.get("reference_rate", 16),
        falloff_rate=keywords.get("falloff"),
        patch_size=patch_size,
        fft_filter_radius=keywords.get("radius", 0.05),
        recursive=recursive,
        min_patch_size=keywords.get("min_patch_size", 60),
        score_threshold=keywords.get("threshold", 0.5),
    )


def peer_update(peer, events, dt_s):
    return np.asarray(peer.integrateEvents(events, dt_s)[0])
