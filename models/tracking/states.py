"""The states of a track. The names in the table are those of `TrackerParameters`.

| From                | To        | When                                                                 |
|---------------------|-----------|----------------------------------------------------------------------|
|                     | CANDIDATE | A sighting matches no track.                                         |
| CANDIDATE           | SEEN      | New events that are no sweep show it surely for `probation_s`.       |
| CANDIDATE           | SEEN      | It is sighted where the sweep over a lost track was just undone.     |
| CANDIDATE           | ENDED     | Its score falls, or no new events show it for `doubt_s`.             |
| SEEN, MISSED        | HELD      | A look finds no new events, or too few to judge by.                  |
| SEEN, HELD          | MISSED    | Its box is busy, and it is not sighted.                              |
| SEEN, HELD, MISSED  | SWEPT     | Its box has changed, and not by its own movement.                    |
| HELD, MISSED, SWEPT | SEEN      | New events show it, and its box is not, or no longer, swept.         |
| any with an id      | HIDDEN    | It is not sighted, and a sighted track that it once stood clear of   |
|                     |           | covers it, for `hidden_s` at most. Then it is judged as before.      |
| any with an id      | HIDDEN    | It is not sighted where it had come to rest, and a sighted track     |
|                     |           | touches it or the camera turns, for `hidden_at_rest_s` at most.      |
| HIDDEN              | SWEPT     | Its cover has gone, and has left its box changed.                    |
| MISSED, SWEPT       | LOST      | That has lasted for `doubt_s`.                                       |
| HELD                | LOST      | It was last seen `hold_s` ago; `unproven_hold_s` if it is unproven.  |
| any                 | LOST      | It leaves the image, or is a part of another thing; or no model      |
|                     |           | looks at its new events for `unwatched_s`. A candidate ends instead. |
| LOST                | ENDED     | A candidate takes over its id, `remember_s` has passed, or it was    |
|                     |           | lost at the image's edge.                                            |
"""

import enum


class State(enum.Enum):
    """Tracks are reported while they are SEEN, HELD, HIDDEN, MISSED or SWEPT."""

    CANDIDATE = "sighted, and without an id yet"
    SEEN = "shown by new events"
    HELD = "at rest where it was last seen"
    HIDDEN = "behind another tracked thing, or among events that are not its own"
    MISSED = "not to be seen, though things move in its box"
    SWEPT = "something else seems to have passed over it"
    LOST = "gone, and its id is remembered"
    ENDED = "forgotten"
