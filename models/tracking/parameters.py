"""Every number that the tracker decides by."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class TrackerParameters:
    """The defaults suit a compact thing that is measured in every window. Rates in Hz are per pixel."""

    # Scores
    seen_score: float = 0.6
    """A sighting that scores less is no sighting."""
    sure_score: float = 0.9
    """The score that a track needs to get an id, and a sighting to move a track that is at rest."""
    score_memory_s: float = 0.1
    lookalike_log_odds: float = 0.3
    proof_s: float = 0.7
    """A track is proven once the log-odds of its scores, less those of `sure_score` and of a lookalike on
    top, sum to this over time.
    """

    # Times
    probation_s: float = 0.03
    """How long a candidate must be seen to get an id."""
    doubt_s: float = 0.25
    """How long a track survives unseen while its box is busy, or after it was swept over."""
    hold_s: float = 300.0
    """How long a proven track is held after it was last seen."""
    unproven_hold_s: float = 5.0
    unwatched_s: float = 0.5
    """How long a track is trusted when it has new events and no model looks at them."""
    hidden_s: float = 0.0
    """How long a proven track is kept unseen while another track covers it."""
    hidden_at_rest_s: float = 0.0
    """The same for one that has come to rest, while another track touches it or the camera turns."""
    remember_s: float = 2.0
    """How long a lost track's id waits for it."""

    # Places
    velocity_memory_s: float = 0.15
    match_iou: float = 0.25
    """The least overlap of a sighting with the box that a track is expected in."""
    duplicate_share: float = 0.6
    """Two sightings of like size are one thing if more than this share of the smaller is in the larger."""
    hidden_share: float = 0.35
    """A track is covered if this share of its box lies within another's."""
    part_size: float = 0.5
    """A track that began inside another, and is smaller than this share of it, is a part of that thing."""
    share_in_view: float = 0.45
    """With less of its box in the image, a thing has left."""
    return_distance: float = 2.0
    """How far from a lost track, in its own sizes, a new one still gets its id."""
    max_tracks: int = 8

    # Events
    noise_margin: float = 2.0
    stray_events_per_s: float = 20.0
    new_events: float = 12.0
    """A box has new events once it has had this many more than `noise_margin` times its noise, and strays.
    A candidate needs as many in all.
    """
    candidate_ease: float = 0.25
    """A candidate needs this share of those margins: noise has moments to deceive it, and not minutes."""
    renewal_per_s: float = 0.08
    """A candidate's new events must come at this share a second of those in the picture it was found in."""
    busy_hz: float = 0.25
    """With more events than this, on top of noise, the thing should be plain to see."""

    # Sweeps
    changed_events_per_px: float = 0.1
    """A cell of a box has changed once its ON and OFF events differ by this much."""
    faint_events_per_px: float = 0.03
    """The same, if what is around the box has changed too."""
    change_memory_s: float = 5.0
    explained_ratio: float = 6.0
    """Movement explains this many times the events that the box's quietest side repeats from step to step."""
    repeated_share: float = 0.3
    """It explains nothing in a burst: a step in which fewer of the events are repeated."""
    silent_share: float = 0.03
    """ON and OFF events in one cell explain as much again, unless a side has less than this of the mean."""
    travelled_iou: float = 0.65
    """A thing that is followed until it overlaps its old place less than this explains all change."""
    swept_share: float = 0.3
    """A box was swept over if this share of its cells has changed, and nothing explains that."""
    swept_share_while_seen: float = 0.3
    """The same, while the thing is still sighted. Raise it for things that move one part at a time."""
    unseen_events_per_px: float = 0.3
    """It was also swept over if it has had this many events since the thing was last sighted."""
    undone_share: float = 0.4
    """A sweep is undone when less than this is left of it. ON and OFF events never cancel wholly."""
