import os

# torch's threads wait for each other by spinning, which is ten times slower on a machine that is busy.
os.environ.setdefault("OMP_NUM_THREADS", "1")
