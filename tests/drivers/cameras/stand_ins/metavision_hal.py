"""A stand-in for OpenEB's HAL, with the names and behaviour of releases 3.1.2, 4.0.0 or 5.1.1."""

import itertools
import os
from types import SimpleNamespace

import numpy as np
from rig_state import Scene, record, state

RELEASE = state()["release"]
if RELEASE is None:
    raise ModuleNotFoundError("No module named 'metavision_hal'", name="metavision_hal")
if RELEASE == "broken":
    raise ImportError("libmetavision_hal.so.5: cannot open shared object file")

EVENT_CD = np.dtype([("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8")], align=True)
record("environment", [name for name in os.environ if name.startswith("MV_PSEE")])
os.write(1, b"[HAL][INFO] an SDK may print to standard output\n")


def _complain(line):
    for word in line.split():  # a piece at a time, as C++ streams write
        os.write(2, word.encode() + b" ")
    os.write(2, b"\n")


def _facility(name, *methods):
    return SimpleNamespace(**{each: lambda *args, m=each: record(name + "." + m, *args) for each in methods})


def _rectangle(x, y, width, height):
    return [x, y, width, height]


if RELEASE == 3:
    DeviceRoi = _rectangle
else:
    I_ROI = SimpleNamespace(Window=_rectangle)


class _Biases:
    def __init__(self):
        self._values = {"bias_diff": 299, "bias_diff_on": 384, "bias_fo": 1477}

    def get_all_biases(self):
        return dict(self._values)

    def set(self, name, value):
        if not 0 <= value <= 1800:
            if RELEASE == 3:
                return False
            raise RuntimeError("Invalid value")
        if name == "bias_diff_on" and value < self._values["bias_diff"] + 75:
            _complain(
                f"[HAL][WARNING] Current bias_diff_on minimal value is {self._values['bias_diff'] + 75}"
            )
            return False
        self._values[name] = value
        record("biases.set", name, value)
        return True


class _Stream:
    def __init__(self, scene):
        self._scene, self._buffer, self._started = scene, None, False
        self.sensor_started = RELEASE != 3
        self._timeouts = itertools.cycle([None] * 9 + [()])

    def start(self):
        self._started = True
        record("stream.start")

    def stop(self):
        if RELEASE == 5 and not self._scene.is_plugged():
            raise RuntimeError("LibUSB connection error: LIBUSB_ERROR_NO_DEVICE")
        record("stream.stop")

    def poll_buffer(self):
        if not self._started:
            return -1
        if RELEASE == 5 and not self._scene.is_plugged():  # older releases just fall silent
            raise RuntimeError("LibUSB connection error: LIBUSB_TRANSFER_NO_DEVICE")
        if self.sensor_started:
            self._buffer = self._buffer or self._scene.advance()
        if RELEASE == 3 and self._buffer is None:  # a transfer that times out is delivered, empty
            self._buffer = next(self._timeouts)
        return int(self._buffer is not None)

    def get_latest_raw_data(self):
        buffer, self._buffer = self._buffer, None
        return buffer


class _Decoder:
    def __init__(self):
        self._last_us, self._callbacks = -1, []

    def add_event_buffer_callback(self, callback):
        self._callbacks.append(callback)

    def decode(self, buffer):
        if not buffer:
            return
        _, self._last_us, columns = buffer
        events = np.zeros(len(columns[0]), EVENT_CD)
        events["t"], events["x"], events["y"], events["p"] = columns
        for start in range(0, len(events), 320):
            for callback in self._callbacks:
                callback(events[start : start + 320])

    def get_last_timestamp(self):
        return self._last_us


def _device(serial):
    stream, decoder = _Stream(Scene(serial, 640, 480)), _Decoder()
    rate = _facility("erc", "set_cd_event_rate", "enable") if state()["has_rate_controller"] else None
    facilities = {
        "geometry": SimpleNamespace(get_width=lambda: 640, get_height=lambda: 480),
        "events_stream": stream,
        "event_cd_decoder": decoder,
        "ll_biases": _Biases(),
    }
    if RELEASE == 3:
        control = _facility("control", "reset", "stop")
        control.start = lambda: (record("control.start"), setattr(stream, "sensor_started", True))
        facilities.update(decoder=decoder, erc=rate, roi=_facility("roi", "set_ROI"), device_control=control)
    else:
        roi = _facility("roi", "set_window", "enable")
        facilities.update(events_stream_decoder=decoder, erc_module=rate, roi=roi)
    return SimpleNamespace(**{"get_i_" + name: lambda each=each: each for name, each in facilities.items()})


class DeviceDiscovery:
    @staticmethod
    def list():
        _complain(state()["complaint"])
        return ["Prophesee:hal_plugin_prophesee:" + serial for serial in state()["serials"]]

    @staticmethod
    def open(serial):
        _complain(state()["complaint"])
        serial = serial.split(":")[-1]
        return _device(serial) if serial in state()["serials"] else None
