"""From eye trackers' exports to a data folder's fixations.csv. `importing.import_exports` is the way in."""
