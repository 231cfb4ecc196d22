"""A run of the localizer over a recording: its files, its score and its calibration."""
