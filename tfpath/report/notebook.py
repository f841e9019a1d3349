"""Results that show their pictures in a notebook."""

from collections.abc import Mapping

import pandas as pd

from tfpath.report.pictures import as_html


class Results(pd.DataFrame):
    """An ordinary DataFrame. Whatever is derived from it is a plain one, without the pictures.

    `pictures` are data addresses, by caption.
    """

    pictures: Mapping[str, str] = {}

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self).to_html(max_rows=20, notebook=True)
        return f"{table}{as_html(self.pictures)}<p>For research, not diagnosis.</p>"
