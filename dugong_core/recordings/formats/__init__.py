"""A module for each format, as `recordings.probe` describes.

`arrays`, `traces`, and those whose names begin with `dicom_` or `video_` are their helpers.
"""
