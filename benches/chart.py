"""Draws speed-ups as horizontal bars on a logarithmic scale, as SVG."""

import math
from html import escape

COLOURS = ["#0b6fb8", "#e08a1e", "#8a8a8a"]
LABEL_WIDTH, DOUBLING_WIDTH, BAR_HEIGHT, LEAST_POWER = 150, 75, 7, -2


def position(speed_up: float) -> float:
    return LABEL_WIDTH + DOUBLING_WIDTH * (max(math.log2(speed_up), LEAST_POWER) - LEAST_POWER)


def chart(series: list[str], rows: list[tuple[str, list[float | None]]]) -> str:
    row_height = BAR_HEIGHT * (len(series) + 1)
    greatest = max(value or 1 for _, values in rows for value in values)
    last_power = max(math.ceil(math.log2(greatest)), 6)
    width, height = position(2.0**last_power) + 20, 50 + row_height * len(rows)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for number, name in enumerate(series):
        x = LABEL_WIDTH + 190 * number
        parts.append(f'<text x="{x}" y="14" fill="{COLOURS[number]}" font-weight="bold">■ {escape(name)}</text>')
    for power in range(LEAST_POWER, last_power + 1):
        line = position(2.0**power)
        parts.append(f'<path d="M{line} 40V{height}" stroke="{"#000" if power == 0 else "#ddd"}"/>')
        parts.append(f'<text x="{line}" y="34" text-anchor="middle">{2.0**power:g}×</text>')
    for index, (name, values) in enumerate(rows):
        top = 44 + index * row_height
        parts.append(f'<text x="{LABEL_WIDTH - 8}" y="{top + 15}" text-anchor="end">{escape(name)}</text>')
        for number, value in enumerate(values):
            if value is not None:
                left, right = sorted([position(1), position(value)])
                place = f'x="{left:.1f}" y="{top + number * BAR_HEIGHT}" width="{right - left:.1f}"'
                parts.append(f'<rect {place} height="{BAR_HEIGHT - 1}" fill="{COLOURS[number]}"/>')
    size = f'viewBox="0 0 {width:.0f} {height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
