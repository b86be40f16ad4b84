"""What the charts share: reading JSON, and a small SVG canvas."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

INK = "#1f2328"
FAINT = "#656d76"
RULE = "#e3e6ea"
BLUE = "#0b6bcb"
ORANGE = "#e08a1e"
GREEN = "#2e9960"
GREY = "#9aa3ad"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot read {path}: {error}") from error


class Canvas:
    """Has a white background, so that it reads the same on a dark page."""

    def __init__(self, width: int, title: str) -> None:
        self.width = width
        self.root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img"})
        self.root.set("font-family", "Helvetica, Arial, sans-serif")
        ElementTree.SubElement(self.root, "title").text = title
        ElementTree.SubElement(self.root, "rect", width="100%", height="100%", fill="white")
        self.text(20, 30, title, size=16, bold=True)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        shape = {"x": x, "y": y, "width": width, "height": height}
        attributes = {key: f"{value:.1f}" for key, value in shape.items()}
        ElementTree.SubElement(self.root, "rect", attributes, fill=colour)

    def text(
        self, x: float, y: float, words: str, size: int = 12, colour: str = INK, anchor: str = "start",
        bold: bool = False,
    ) -> None:
        style = {"font-size": str(size), "text-anchor": anchor, "font-weight": "bold" if bold else "normal"}
        ElementTree.SubElement(self.root, "text", style, x=f"{x:.1f}", y=f"{y:.1f}", fill=colour).text = words

    def save(self, path: Path, height: int) -> None:
        self.root.attrib.update(width=str(self.width), height=str(height))
        self.root.set("viewBox", f"0 0 {self.width} {height}")
        ElementTree.indent(self.root)
        try:
            path.write_text(ElementTree.tostring(self.root, encoding="unicode") + "\n", encoding="utf-8")
        except OSError as error:
            raise SystemExit(f"cannot write {path}: {error}") from error
