"""Rules, and what follows when one holds.

rules.py, checks.py                         what a user may ask for
conditions.py, evaluator.py                 judge results, in sensor time: for the daemon and for `process`
alerts.py                                   the daemon's side, which uses the rest:
history.py -> clip_writer.py -> video.py    a clip's events, from memory to the disk, and its video
store.py, webhook.py                        the folder of alerts and clips, and the POST
"""
