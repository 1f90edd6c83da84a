"""The real dv-processing with a stand-in DAVIS, whose calls must fit the real class's signatures."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

from rig_state import Scene, record, state

sys.path.remove(str(Path(__file__).parent))
del sys.modules[__name__]
dv = importlib.import_module(__name__)
RealDavis = dv.io.camera.DAVIS
UNIX_US = 1_700_000_000_000_000


class Davis:
    SensorModel, Davis346BiasCF = RealDavis.SensorModel, RealDavis.Davis346BiasCF

    def __init__(self, descriptor):
        if descriptor.serialNumber in state()["busy"]:
            raise RuntimeError("Failed to claim USB interface 0.")
        scene, self._events, self._imu = Scene(descriptor.serialNumber, 346, 260), [], []
        self._scene = scene
        self._methods = {
            "getSerialNumber": lambda: descriptor.serialNumber,
            "getSensorModel": lambda: RealDavis.SensorModel.DAVIS346,
            "getEventResolution": lambda: (346, 260),
            "isImuStreamAvailable": lambda: True,
            "isRunning": scene.is_plugged,
            "getNextEventBatch": lambda: self._next(self._events),
            "getNextImuBatch": lambda: self._next(self._imu),
        }

    def __getattr__(self, name):
        signature = getattr(RealDavis, name).__doc__.splitlines()[0]
        if not name.startswith("set"):
            return self._methods[name]

        def setter(*arguments):
            assert signature.count(": ") - 1 == len(arguments), signature
            record(name, *map(str, arguments))

        return setter

    @staticmethod
    def findDevices(serial=""):  # noqa: N802
        serials = [each for each in state()["serials"] if each[0] == "D" and serial in ("", each)]
        return [SimpleNamespace(serialNumber=each) for each in serials]

    def _next(self, queue):
        arrived = self._scene.advance()
        if arrived:
            start_us, end_us, columns = arrived
            store = dv.EventStore()
            for t_us, x, y, p in zip(*(column.tolist() for column in columns), strict=True):
                store.push_back(UNIX_US + t_us, x, y, bool(p))
            self._events.extend([store] if len(store) else [])
            # Level and turning: 1 g along -Y, and 10, 20 and 30 degrees a second.
            times = range(UNIX_US + start_us, UNIX_US + end_us, 1000)
            self._imu.append([dv.IMU(t_us, 25, 0, -1, 0, 10, 20, 30, 0, 0, 0) for t_us in times])
        return queue.pop(0) if queue else None


dv.io.camera.DAVIS = Davis
