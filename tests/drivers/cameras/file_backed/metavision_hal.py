"""The real OpenEB, whose one camera is the RAW file in `FILE_BACKED_RAW`."""

import importlib
import os
import sys
from pathlib import Path

sys.path.remove(str(Path(__file__).parent))
del sys.modules[__name__]
hal = importlib.import_module(__name__)
RealDiscovery = hal.DeviceDiscovery


class FileDiscovery:
    @staticmethod
    def list():
        return ["Prophesee:hal_plugin_prophesee:file"]

    @staticmethod
    def open(serial):
        config = hal.RawFileConfig()
        config.do_time_shifting = False
        return RealDiscovery.open_raw_file(os.environ["FILE_BACKED_RAW"], config)


hal.DeviceDiscovery = FileDiscovery
