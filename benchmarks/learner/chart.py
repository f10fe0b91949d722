"""The learning curve as a small SVG picture, for the README."""

from collections.abc import Mapping, Sequence

WIDTH, HEIGHT = 680, 340
LEFT, RIGHT, TOP, BOTTOM = 52, 500, 48, 290
LOWEST, HIGHEST = 40, 100
LINE_HEIGHT = 16
STYLES = {
    "Dugong": ("#0b7285", 3.5, "none"),
    "random forest": ("#d9480f", 2, "none"),
    "rules alone": ("#0b7285", 2, "6 4"),
    "Snorkel": ("#6741d9", 2, "2 4"),
}


def draw_curve(title: str, curves: Mapping[str, Mapping[int, float]]) -> str:
    """Return the SVG of each method in `STYLES`, given its F1 by the number of labelled clips."""
    clips = sorted(curves["Dugong"])

    def x(labelled: int) -> float:
        return LEFT + (RIGHT - LEFT) * labelled / clips[-1]

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" rx="8" fill="white"/>']
    parts += [_text(16, 26, title, 'font-weight="bold"')]
    for score in range(LOWEST, HIGHEST + 1, 10):
        parts += [f'<path d="M{LEFT} {_y(score):.0f}H{RIGHT}" stroke="#e9ecef"/>']
        parts += [_text(LEFT - 12, _y(score) + 5, str(score), 'text-anchor="end"')]
    parts += [_text(x(each), BOTTOM + 20, str(each), 'text-anchor="middle"') for each in clips]
    parts += [_text((LEFT + RIGHT) / 2, BOTTOM + 40, "clips labelled", 'text-anchor="middle"')]

    names = sorted(STYLES, key=lambda name: -curves[name][clips[-1]])
    heights = _spread([_y(curves[name][clips[-1]]) for name in names])
    for name, height in zip(names, heights, strict=True):
        colour, width, dashes = STYLES[name]
        points = " ".join(f"{x(at):.0f},{_y(score):.1f}" for at, score in curves[name].items())
        stroke = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
        parts += [f'<polyline points="{points}" fill="none" {stroke}/>']
        label = f"{name} {curves[name][clips[-1]]:.0f}"
        parts += [_text(RIGHT + 10, height + 2, label, f'fill="{colour}"')]
    size = f'width="{WIDTH}" height="{HEIGHT}"'
    style = 'font-family="sans-serif" font-size="14" fill="#343a40"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"]
    )


def _y(score: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * (score - LOWEST) / (HIGHEST - LOWEST)


def _spread(heights: Sequence[float]) -> list[float]:
    """Move each label down until it clears the one above."""
    spread = [heights[0]]
    for height in heights[1:]:
        spread.append(max(height, spread[-1] + LINE_HEIGHT))
    return spread


def _text(x: float, y: float, words: str, attributes: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{words}</text>'
