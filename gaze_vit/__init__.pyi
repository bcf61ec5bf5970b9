from .checking import check as check
from .evaluation import evaluate as evaluate
from .explanation import explain as explain
from .prediction import predict as predict
from .studies import study as study
from .training import train as train
