"""What a figure really draws, read back from Matplotlib."""

import holoviews as hv
from matplotlib.text import Text

AWKWARD = ["_é $x^$ a->b", r"=<script>{0}@c $$y$$ \(z\)"]


def panels(figure):
    return hv.renderer("matplotlib").get_plot(figure).state.axes


def plain(texts):
    return [text.get_text().replace("\N{ZERO WIDTH SPACE}", "") for text in texts]


def words(axes):
    return plain(axes.findobj(Text))


def legend(axes):
    return plain(axes.get_legend().get_texts())
