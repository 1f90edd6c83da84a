"""dv-processing's MotionCompensator, given the orientations that a Stabilizer integrated."""

import dv_processing as dv
import numpy as np


def event_store(events):
    store = dv.EventStore()
    for t_us, x, y, polarity in events.tolist():
        store.push_back(t_us, x, y, bool(polarity))
    return store


def loaded_compensator(stabilizer, store):
    """Ready for `generateEvents(t_ref_us)`."""
    lens, size = stabilizer.optics.lens, (stabilizer.optics.width, stabilizer.optics.height)
    pinhole = (lens.fx_px, lens.fy_px, lens.cx_px, lens.cy_px, size)
    if any(lens.distortion):
        geometry = dv.camera.CameraGeometry(
            lens.distortion, *pinhole, dv.camera.DistortionModel.RADIAL_TANGENTIAL
        )
    else:
        geometry = dv.camera.CameraGeometry(*pinhole)
    compensator = dv.kinematics.MotionCompensator(geometry)
    # It keeps only so many poses, so give it just those around the events.
    track = stabilizer.track
    near = (track.t_us > store.getLowestTime() - 3000) & (track.t_us < store.getHighestTime() + 3000)
    for t_us, orientation in zip(track.t_us[near].tolist(), track.orientations[near], strict=True):
        pose = np.eye(4, dtype=np.float32)
        pose[:3, :3] = orientation
        compensator.accept(dv.kinematics.Transformationf(t_us, pose))
    compensator.accept(store)
    return compensator
