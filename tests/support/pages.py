"""The manual's examples, so that tests run them as they are written."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def code_block(page, language):
    (code,) = code_blocks(page, language)
    return code
