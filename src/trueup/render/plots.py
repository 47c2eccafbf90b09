"""Figures: one house style, drawn without pyplot, as inline SVG for a page or as matplotlib objects.

Describe a figure as a Chart, whose `draw` marks the data on one Axes:

    def draw(axes: "Axes") -> None:
        axes.plot(x, y, color=BLUE, label="The model")  # labelled marks make the legend
        ticks(axes.yaxis, as_share)

    Chart("gains", "The top tenth holds 28% of the churners", draw, x="Contacted", y="Churners reached")

A template shows it with the macro `figure(chart)`, and `Views.figures` returns `chart.figure()`. Only those two
import matplotlib. Margins are fixed, since a layout engine would draw everything twice: give `left` more room for
long tick labels, and pass users' names through `shorten`. A `$` is never read as mathematics. Tell series apart by
dash or marker as well as by colour.
"""

import io
import re
import textwrap
import threading
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from trueup.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, RED, GREEN, AMBER, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
PALETTE = (BLUE, RED, GREEN, AMBER, PINK, SKY)
INK, MUTED, GREY, PALE = "#1b1f24", "#565e68", "#8b939c", "#e3e6ea"
_CAUTION = "#8a5a00"

# Inches. At this width the text is still readable when a phone shows the whole figure.
WIDTH = 4.6
_RIGHT, _LINE, _TEXT_LINE, _TITLE_LINE = 0.2, 0.21, 0.18, 0.23
_LEGEND_LETTERS, _TITLE_LETTERS, _LABEL_LETTERS = 50, 46, 52

_STYLE: dict[Any, Any] = {
    "font.size": 10.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.facecolor": "none",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.formatter.useoffset": False,
    "grid.color": PALE,
    "lines.linewidth": 2.0,
    "lines.markersize": 5.0,
    "xtick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "ytick.major.pad": 1.5,
    "legend.frameon": False,
    "legend.fontsize": 10.0,
    "legend.borderpad": 0.0,
    "legend.borderaxespad": 0.0,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.7,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.45,
    "svg.fonttype": "none",
    "svg.hashsalt": "trueup",
}
# Common fonts for the scripts that matplotlib's own lacks. A page needs none of them, as its text is left as text.
_OTHER_SCRIPTS = (
    "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS", "Hiragino Sans",
    "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI",
)  # fmt: skip
_DRAWING = threading.RLock()


@dataclass(frozen=True)
class Chart:
    """A figure whose `title` states its finding. `name` is unique in its page.

    `x` and `y` label the axes, and `note` says how to read it. `header` and `rows` are its numbers, as text, of
    which the first `words` columns are not figures. `height` is the plot's and `left` its margin, in inches.
    `grid` names the axis whose ticks get lines. `caution` is a doubt, which stays with the figure wherever it goes.
    `markup` is the result of `svg`, if that was made ahead.
    """

    name: str
    title: str
    draw: Callable[["Axes"], None]
    _: KW_ONLY
    x: str
    y: str
    note: str = ""
    caution: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    words: int = 1
    height: float = 2.3
    left: float = 0.55
    grid: str = "y"
    markup: str = ""

    def figure(self) -> "Figure":
        """The chart as a matplotlib figure, under its title."""
        from matplotlib.font_manager import get_font_names

        installed = [name for name in _OTHER_SCRIPTS if name in get_font_names()]
        title, caution = self.title.replace("`", ""), self.caution.replace("`", "")
        with _house_style(*installed):
            return self._drawn(_lines(title, _TITLE_LETTERS), _lines(caution, _LABEL_LETTERS))

    def svg(self) -> str:
        """The chart as markup to stand in a page, which sets the title itself. Equal charts give equal bytes."""
        if self.markup:
            return self.markup
        from matplotlib.backends.backend_svg import FigureCanvasSVG

        text = io.StringIO()
        with _house_style(), warnings.catch_warnings():
            # The text stays text, so the reader's browser finds the glyphs that matplotlib's font lacks.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            figure = self._drawn([], [])
            figure.patch.set_visible(False)
            FigureCanvasSVG(figure).print_svg(  # type: ignore[no-untyped-call]
                text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
            )
        return _inline(text.getvalue(), self.name)

    def _drawn(self, title: Sequence[str], caution: Sequence[str]) -> "Figure":
        from matplotlib.figure import Figure

        figure = Figure(figsize=(WIDTH, self.height))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_prop_cycle(color=PALETTE)
        axes.locator_params(nbins=5, steps=[1, 2, 2.5, 5, 10])
        (axes.xaxis if self.grid == "x" else axes.yaxis).grid(True)
        self.draw(axes)

        inches = figure.dpi_scale_trans
        below = _legend(figure, axes) + 0.55
        label = _lines(self.y, _LABEL_LETTERS)
        top = below + self.height + (0.18 + _TEXT_LINE * len(label) if label else 0.1)
        height = top + _TEXT_LINE * len(caution) + (_TITLE_LINE * len(title) + 0.15 if title else 0)
        figure.set_size_inches(WIDTH, height)
        across = WIDTH - self.left - _RIGHT
        axes.set_position((self.left / WIDTH, below / height, across / WIDTH, self.height / height))
        axes.set_xlabel(printable(self.x), ha="right", va="baseline")
        axes.xaxis.set_label_coords(WIDTH - _RIGHT, below - 0.45, inches)
        axes.set_ylabel("\n".join(label), rotation=0, ha="left", va="baseline")
        axes.yaxis.set_label_coords(0.03, below + self.height + 0.19, inches)
        if caution:
            figure.text(
                0.03, top + 0.06, "\n".join(caution), transform=inches, va="bottom", size=10, color=_CAUTION
            )
        if title:
            figure.suptitle(
                "\n".join(title), x=0.03 / WIDTH, y=1 - 0.08 / height, ha="left", size=11, weight="bold"
            )
        return figure


def ticks(axis: "Axis", words: Callable[[float], str]) -> None:
    """Write an axis's ticks with `as_share`, `as_amount` or the like."""
    axis.set_major_formatter(lambda value, _: words(value))


def as_share(value: float) -> str:
    return f"{round(100 * value, 6) + 0.0:g}%"


def as_amount(value: float) -> str:
    """'950', '12.5k', '3M': short enough for the default margin."""
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.6g}{letter}"
    return f"{round(value, 12) + 0.0:.6g}"


def shorten(name: str, most: int = 20) -> str:
    """A user's name, cut in the middle to the width of `most` letters, as names often differ only at the end."""
    name = printable(name)
    if _width(name) <= most:
        return name
    head, tail = name[:most], name[-most:]
    while _width(head) > most * 0.6:
        head = head[:-1]
    while _width(head + tail) >= most:
        tail = tail[1:]
    return f"{head}…{tail}"


def _lines(text: str, letters: int) -> list[str]:
    """The text in lines that are about as wide as this many narrow letters."""
    text = printable(text)
    return textwrap.wrap(text, round(letters * len(text) / _width(text))) if text else []


def _width(text: str) -> float:
    return sum(
        1.8 if unicodedata.east_asian_width(letter) in "WF" else 1.25 if letter.isupper() else 1
        for letter in text
    )


def _legend(figure: "Figure", axes: "Axes") -> float:
    """Set the legend under the plot, in as many columns as fit, and return the inches that it takes."""
    handles, labels = axes.get_legend_handles_labels()
    if not labels:
        return 0.0
    for rows in range(1, len(labels) + 1):
        columns = [labels[start : start + rows] for start in range(0, len(labels), rows)]
        if sum(max(map(_width, column)) + 5 for column in columns) <= _LEGEND_LETTERS + 5:
            break
    axes.legend(
        handles,
        labels,
        ncols=len(columns),
        loc="lower left",
        bbox_to_anchor=(0.03, 0.03),
        bbox_transform=figure.dpi_scale_trans,
    )
    return rows * _LINE + 0.05


@contextmanager
def _house_style(*fallback_fonts: str) -> Iterator[None]:
    """matplotlib's defaults and ours for the length of the block, whatever the user's own settings are."""
    import matplotlib

    kept = ("backend", "interactive")
    defaults: dict[Any, Any] = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key not in kept
    }
    fonts: dict[Any, Any] = {"font.family": ["DejaVu Sans", *fallback_fonts]}
    with _DRAWING, matplotlib.rc_context(defaults | _STYLE | fonts):
        yield


def _inline(document: str, name: str) -> str:
    """An SVG file as an element that scales to its place, with ids of its own and no style that reaches outside."""
    box = re.search(r'viewBox="[^"]*"', document)
    assert box is not None
    body = document[document.index(">", box.end()) + 1 :]
    body = re.sub(r"<defs>\s*<style.*?</defs>|<metadata>.*?</metadata>", "", body, flags=re.DOTALL)
    used = dict.fromkeys(re.findall(r'<[^>]*?(?:url\(|href=")#([^)"]+)', body))
    prefix = re.sub(r"[^\w-]", "-", name)
    ids = {old: f"{prefix}-{number}" for number, old in enumerate(used)}

    def tidy(tag: re.Match[str]) -> str:
        text = re.sub(r' id="([^"]*)"', lambda own: f' id="{ids[own[1]]}"' if own[1] in ids else "", tag[1])
        text = re.sub(r'(url\(|href=")#([^)"]+)', lambda link: f"{link[1]}#{ids[link[2]]}", text)
        return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", text))

    # Users' text has its angle brackets escaped, so only matplotlib's own tags are touched.
    return f'<svg {box[0]} aria-hidden="true">' + re.sub(r"\s*(<[^>]*>)", tidy, body).strip()
