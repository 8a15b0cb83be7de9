"""The settings that the docs show, for tests that run them as they stand there."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def code_block(page, language, replacements):
    """The only block of this language on a page of the docs, with the test's addresses in place of the page's."""
    [block] = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    for shown, used in replacements.items():
        assert shown in block, f"{page} no longer has {shown}"
        block = block.replace(shown, used)
    return block
