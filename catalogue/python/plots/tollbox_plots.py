"""A matplotlib backend whose `show` saves each figure as a PNG, for the answer's artifacts."""

# mypy: disable-error-code="import-not-found, misc"
import itertools
import os

from matplotlib import pyplot
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

FOLDER = "/tmp/.tollbox/plots"
_numbers = itertools.count(1)


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        os.makedirs(FOLDER, exist_ok=True)
        self.canvas.figure.savefig(f"{FOLDER}/figure-{next(_numbers):03}.png")


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager


def show(*_arguments: object, **_options: object) -> None:
    for number in pyplot.get_fignums():
        pyplot.figure(number).show()
    # As when the windows are closed: the next plot starts a new figure.
    pyplot.close("all")
