"""Prophesee cameras, through the HAL of OpenEB 3, 4 or 5."""

from typing import Any

from .reader import NO_CLOCK, AbsentError, Batch, Reader, ReaderError, RefusedError, convert_events

_MAX_BUFFERS_PER_READ = 8


class Prophesee(Reader):
    """Time words keep coming in a still scene. Their end is the only sign of unplugging before OpenEB 4.6."""

    sdk_module = "metavision_hal"
    sdk_advice = "install OpenEB and NumPy, or set openeb_python to the Python that has them"
    usb_ids = ("04b4:00f[145]", "04b4:00bc", "03fd:5832", "1fc9:5838", "31f7:000[234]", "1409:8e00")
    usb_advice = "check the cable, the udev rules and MV_HAL_PLUGIN_PATH; an EVK1 needs OpenEB 3"
    # The pool of filled USB buffers has no bound of its own. This is two seconds of buffers, at one in 4 ms.
    sdk_environment = (("MV_PSEE_PLUGIN_DATA_TRANSFER_BUFFER_POOL_BYTE_SIZE", str(64 << 20)),)

    def __init__(self, sdk: Any, address: str, batch_us: int) -> None:
        self._sdk = sdk
        serial = address or next(iter(_serials(sdk)), "")
        self.name = f"prophesee:{serial}"
        self._device: Any = sdk.DeviceDiscovery.open(serial) if serial else None
        if self._device is None:
            raise AbsentError("not connected, or in use")
        geometry = self._device.get_i_geometry()
        self.width, self.height = geometry.get_width(), geometry.get_height()

        self._is_release_3 = not hasattr(self._device, "get_i_events_stream_decoder")
        self._decoder = self._facility("events_stream_decoder", in_release_3="decoder")
        self._control = self._device.get_i_device_control() if self._is_release_3 else None
        self._stream = self._device.get_i_events_stream()
        self._clock_us = NO_CLOCK
        self._decoded: list[Any] = []
        # The decoder calls back for every 320 events, so the callback is a built-in that runs no Python.
        self._device.get_i_event_cd_decoder().add_event_buffer_callback(self._decoded.append)

    @staticmethod
    def discover(sdk: Any) -> "list[str]":
        """The source names of the cameras that OpenEB finds."""
        return [f"prophesee:{serial}" for serial in _serials(sdk)]

    def set_biases(self, biases: "dict[str, Any]") -> bool:
        """Set biases by Prophesee's names, each to one number."""
        facility = self._device.get_i_ll_biases()
        if facility is None:
            return False
        known = facility.get_all_biases()
        for name, value in biases.items():
            if name not in known:
                raise RefusedError(f"it has no bias {name!r}, only {', '.join(sorted(known))}")
            if not isinstance(value, int):
                raise RefusedError(f"{name} takes one number, not {value}")
        # The limits of some depend on others, so one that is refused may pass once the rest are set.
        pending = biases
        while pending:
            refused = {name: value for name, value in pending.items() if not _set_bias(facility, name, value)}
            if len(refused) == len(pending):
                values = ", ".join(f"{name} = {value}" for name, value in refused.items())
                raise RefusedError(f"it refuses {values}; see the sensor's ranges in Prophesee's manual")
            pending = refused
        return True

    def set_max_event_rate_hz(self, events_per_s: int) -> bool:
        """Switch on the event rate controller, which Gen4 and later sensors have."""
        controller = self._facility("erc_module", in_release_3="erc")
        if controller is None:
            return False
        if controller.set_cd_event_rate(events_per_s) is False:  # release 3 returns nothing
            raise RefusedError(f"it refuses max_event_rate_hz = {events_per_s}")
        controller.enable(True)
        return True

    def set_roi(self, left: int, top: int, width: int, height: int) -> None:
        """Set the sensor's region of interest, if it has one."""
        roi = self._device.get_i_roi()
        if roi is None:
            return
        if self._is_release_3:
            roi.set_ROI(self._sdk.DeviceRoi(left, top, width, height), True)
        else:
            roi.set_window(self._sdk.I_ROI.Window(left, top, width, height))
            roi.enable(True)

    def start(self) -> None:
        """Start the stream and, under OpenEB 3, the sensor and its clock."""
        self._stream.start()
        if self._control is not None:
            self._control.start()
            self._control.reset()

    def read(self) -> "Batch | None":
        """Decode the USB buffers that have arrived, a few at a time."""
        buffers = 0
        while buffers < _MAX_BUFFERS_PER_READ:
            state = self._stream.poll_buffer()
            if state < 0 and not buffers:
                raise ReaderError("its stream has stopped")
            if state <= 0:
                break
            self._decoder.decode(self._stream.get_latest_raw_data())  # the oldest, despite the name
            buffers += 1
        clock_us = self._decoder.get_last_timestamp() if buffers else self._clock_us
        if not self._decoded and clock_us == self._clock_us:  # older releases deliver empty buffers
            return None
        events, self._clock_us = convert_events(self._decoded, "t", "p"), clock_us
        self._decoded.clear()
        return Batch(events, clock_us=clock_us)

    def stop(self) -> None:
        """Undo `start`."""
        if self._control is not None:
            self._control.stop()
        self._stream.stop()

    def _facility(self, name: str, in_release_3: str) -> Any:
        return getattr(self._device, "get_i_" + (in_release_3 if self._is_release_3 else name))()


def _serials(sdk: Any) -> "list[str]":
    return [entry.split(":")[-1] for entry in sdk.DeviceDiscovery.list()]  # integrator:plugin:serial


def _set_bias(facility: Any, name: str, value: int) -> bool:
    try:
        return bool(facility.set(name, value))
    except (RuntimeError, TypeError):  # out of the sensor's range since release 4, or out of a C int's
        return False
