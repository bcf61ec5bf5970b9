from .conduct import study as study
