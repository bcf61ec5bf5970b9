from .checking import check as check
from .explanation import explain as explain
from .prediction.evaluating import evaluate as evaluate
from .prediction.predicting import predict as predict
from .studies.running import study as study
from .training.running import train as train
