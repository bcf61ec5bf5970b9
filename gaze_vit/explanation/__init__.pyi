from .figures import alignment_figure as alignment_figure
from .results import Explanation as Explanation
from .results import Explanations as Explanations
from .running import explain as explain
