"""Parts of the picture that the other files measure.

Each is (left, top, right, bottom), in shares of the picture's width and height.
"""

from dugong_core.sources import Region

BEHIND_VALVE = Region(0.49, 0.57, 0.56, 0.64)
LEFT_ATRIUM = Region(0.48, 0.59, 0.62, 0.73)
NEWEST_ECG = Region(0.955, 0.885, 0.97, 1.0)
