"""The examples in the manual, so that tests run what people read."""

import re

from tests.servers import ROOT


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S)


def example(page, language, holding):
    [found] = [text for text in examples(page, language) if holding in text]
    return found
