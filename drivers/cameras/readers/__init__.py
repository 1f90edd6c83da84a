"""The code that runs in a camera's child process, and the only code that touches a vendor's SDK.

An SDK may belong to another Python than evlive's. So this folder stands alone: it needs Python 3.6, the
standard library and NumPy, and imports nothing from the rest of evlive.
"""
