# SPDX-License-Identifier: GPL-2.0-only
"""The overheads that the authors of kR^X (EuroSys 2017) report, in percent of time on hardware.

They have no level 4, so their best stands beside it, and no PKS. Their mean of the macro
benchmarks is over eleven, of which we run three.
"""

_O3 = {"latency": 10.88, "bandwidth": 2.77, "macro": 2.15, "postmark": 13.51}

OVERHEADS = {
    "level0/sfi": {"latency": 224.89, "bandwidth": 32.0},
    "level1/sfi": {"latency": 17.12, "bandwidth": 3.08},
    "level2/sfi": {"latency": 17.36, "bandwidth": 3.34},
    "level3/sfi": _O3,
    "level4/sfi": _O3,
    "level4/mpx": {"latency": 1.34, "bandwidth": 0.34, "macro": 0.45, "postmark": 1.81},
    "default/sfi": {"latency": 20.25, "bandwidth": 4.52, "macro": 3.63, "postmark": 19.98},
    "default/mpx": {"latency": 10.25, "bandwidth": 2.36, "macro": 2.62, "postmark": 12.07},
    "decoy/sfi": {"latency": 17.5, "bandwidth": 4.03, "macro": 4.04, "postmark": 19.99},
    "decoy/mpx": {"latency": 8.43, "bandwidth": 1.87, "macro": 2.32, "postmark": 10.09},
}
