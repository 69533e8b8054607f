"""The README's chart, drawn from the lines of the speed tables."""

import html
import re

_ROW = re.compile(r"^\| ([^|]+) \| (VW[^|]*|xLearn) \| ([0-9.]+) \|", re.MULTILINE)
_WIDTH, _LEFT, _LONGEST, _PITCH, _TOP = 860, 380, 310, 26, 44


def speed_chart(page: str) -> str:
    rows = [(work.replace("`", ""), peer, float(times)) for work, peer, times in _ROW.findall(page)]
    unit, height = _LONGEST / max(times for _, _, times in rows), _TOP + _PITCH * len(rows) + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">Times as fast as the peer, as whole processes on two cores</text>',
    ]
    for place, (work, peer, times) in enumerate(rows):
        top, end = _TOP + place * _PITCH, _LEFT + times * unit
        parts += [
            f'<text x="{_LEFT - 8}" y="{top + 14}" text-anchor="end">{html.escape(work)}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{times * unit:.0f}" height="19" fill="#2b6cb0"/>',
            f'<text x="{end + 6:.0f}" y="{top + 14}">{times:.1f} &#215; {html.escape(peer)}</text>',
        ]
    one = f"{_LEFT + unit:.0f}"
    parts += [
        f'<path d="M{one} {_TOP - 6}V{height - 26}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{one}" y="{height - 10}" text-anchor="middle">the peer</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])
