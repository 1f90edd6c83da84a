"""dv-processing's own `NetworkWriter` on loopback: `python dv_server.py events|imu PORT`.

It has a process to itself because destroying one that has a client deadlocks. Each line of input is a batch.
"""

import json
import os
import sys
import time

import dv_processing as dv

kind, port = sys.argv[1], int(sys.argv[2])
if kind == "events":
    stream = dv.io.Stream.EventStream(0, "events", "DAVIS346_test", (346, 260))
else:
    stream = dv.io.Stream.IMUStream(0, "imu", "DAVIS346_test")
writer = dv.io.NetworkWriter("127.0.0.1", port, stream)
print("listening", flush=True)

for rows in map(json.loads, sys.stdin):
    # The writer has a queue of its own, and what it dropped would never have been sent.
    while not writer.getClientCount() or writer.getQueuedPacketCount() > 100:
        time.sleep(0.001)
    if kind == "events":
        store = dv.EventStore()
        for t_us, x, y, p in rows:
            store.push_back(t_us, x, y, bool(p))
        writer.writeEvents(store)
    else:
        samples = [dv.IMU(t_us, 25, *accel_g, *gyro_deg_s, 0, 0, 0) for t_us, gyro_deg_s, accel_g in rows]
        writer.writeImu(dv.IMUPacket.ImuVector(samples))
os._exit(0)
