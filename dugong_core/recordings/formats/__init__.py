"""A module for each format, as `recordings.probe` describes.

`arrays`, `traces`, `dicom_loops` and `dicom_tags` are their helpers.
"""
